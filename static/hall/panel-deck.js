// Lays the panels out as tabs. Each is mounted when it is first shown.
import { element } from "./element.js";
import { recall, remember } from "./preferences.js";

export async function mountPanels(place, store) {
  let panels;
  try {
    ({ panels } = await import("./panels/index.js"));
  } catch (error) {
    place.append(element("p", { class: "card muted" }, `The panels did not load: ${error.message}`));
    return;
  }
  const tabs = panels.map((panel) => makeTab(panel, store));
  const list = element("div", { role: "tablist", "aria-label": "Panels" }, ...tabs.map((tab) => tab.button));
  place.append(element("div", { class: "card" }, list, ...tabs.map((tab) => tab.frame)));

  function open(chosen) {
    for (const tab of tabs) tab.show(tab === chosen);
  }
  for (const tab of tabs) {
    tab.button.onclick = () => {
      remember("panel", tab.id);
      open(tab);
    };
  }
  open(tabs.find((tab) => tab.id === recall("panel")) ?? tabs[0]);
}

function makeTab({ id, title, mount }, store) {
  const button = element("button", { role: "tab" }, title);
  const body = element("div", {});
  const frame = element("div", { role: "tabpanel" }, body);
  let isMounted = false;
  return {
    id, button, frame,
    show(isShown) {
      frame.hidden = !isShown;
      if (isShown && !isMounted) { isMounted = true; mount(body, store); }
    },
  };
}
