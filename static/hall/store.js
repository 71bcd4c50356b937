// All that the control room knows. Listeners hear of changes at most once a frame.
const listeners = new Set();
let frame = 0;

const state = {
  /** {now: Date, speed, demo, readOnly, breaker, rows: [{name, it_kw, cooling_kw, inlet_celsius}]} */
  hall: { now: null, speed: 1, demo: false, readOnly: true, breaker: null, rows: [] },
  /** By name. A node that changes is a new object, and the Map is then new too. */
  nodes: new Map(),
  selection: new Set(),
  inspected: null,
  colourBy: "state",
  filters: { words: [], state: "", pod: "", tenant: "" },
  view: "2d",
  dark: false,
  stale: false,
  matches(node) {
    const { words, ...exact } = state.filters;
    if (Object.entries(exact).some(([field, wanted]) => wanted && node[field] !== wanted)) return false;
    if (!words.length) return true;
    const { name, pod, rack, row, tenant, firmware, waiting_for, cause, held } = node;
    const text = [name, pod, rack, row, node.state, tenant, firmware, waiting_for, cause, held ? "held" : ""];
    return words.every((word) => text.some((part) => part?.toLowerCase().includes(word)));
  },
};

function tell(listener) {
  try {
    listener(state);
  } catch (error) {
    reportError(error);
  }
}

function announce() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    listeners.forEach(tell);
  });
}

export const store = {
  state,
  /** The listener is called in the next frame, and after each change. Returns how to stop. */
  subscribe(listener) {
    listeners.add(listener);
    announce();
    return () => listeners.delete(listener);
  },
  update(changes) {
    Object.assign(state, changes);
    announce();
  },
  inspect(name) {
    store.update({ inspected: name });
  },
  select(names) {
    store.update({ selection: new Set(names) });
  },
};
