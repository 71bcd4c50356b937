// Where everything stands, in metres. Rows run along x and follow each other along z, in banks.
// An inventory names rows and racks but gives no floor plan, so they stand in the order of their names.
import { inNaturalOrder } from "../order.js";

export const RACK = { width: 0.8, depth: 1, plinth: 0.1, crown: 0.14 };
// Wider than in a real hall, so that one row does not hide the next.
export const AISLE = 2.4;
const CORRIDOR = 2.4;
const UNIT = 0.0445;
const UNITS = { ofLargestNode: 8, ofLowestRack: 24, ofTallestRack: 48 };
const RACKS_IN_A_LINE = 32;
const FLOOR_ASPECT = 1.7;

function groupsOf(nodes, keyOf) {
  return [...Map.groupBy(nodes, keyOf)].sort(([one], [other]) => inNaturalOrder(one, other));
}

/** A node's height is not recorded, so it is the least distance between two units of its rack. */
function slotsOf(nodes) {
  const sorted = nodes.toSorted((one, other) => (one.unit ?? 1e6) - (other.unit ?? 1e6) || inNaturalOrder(one.name, other.name));
  const steps = sorted.slice(1).map((node, at) => node.unit - sorted[at].unit);
  const isPlaced = sorted.every((node) => node.unit != null) && !steps.includes(0);
  const units = Math.min(UNITS.ofLargestNode, ...(isPlaced ? steps : []));
  const first = Math.min(1, sorted[0].unit ?? 1);
  const slots = sorted.map((node, at) => ({ name: node.name, units, from: isPlaced ? node.unit - first : at * units }));
  const squeeze = Math.min(1, UNITS.ofTallestRack / (slots.at(-1).from + units));
  return slots.map(({ name, from }) => ({ name, from: from * squeeze * UNIT, height: units * squeeze * UNIT }));
}

/** Racks in no row stand by pod, and a very long row is folded. */
function linesOf(nodes) {
  return groupsOf(nodes, ({ row, pod }) => (row ? `0 ${row}` : `1 ${pod}`)).flatMap(([, members]) => {
    const { row, pod } = members[0];
    const racks = groupsOf(members, (node) => `${node.pod}\n${node.rack}`).map(([, inRack]) => slotsOf(inRack));
    const folds = Map.groupBy(racks, (_, at) => Math.floor(at / RACKS_IN_A_LINE));
    return [...folds.values()].map((fold) => ({ row: row || null, label: row || pod, racks: fold }));
  });
}

export function layOut(inventory) {
  const lines = linesOf(inventory);
  const length = RACK.width * Math.max(1, ...lines.map((line) => line.racks.length));
  const top = lines.flatMap((line) => line.racks).reduce((most, slots) => Math.max(most, slots.at(-1).from + slots.at(-1).height), UNITS.ofLowestRack * UNIT);
  const pitch = { x: length + CORRIDOR, z: RACK.depth + AISLE };
  const perBank = Math.max(4, 2 * Math.round(Math.sqrt((lines.length * pitch.x) / (pitch.z * FLOOR_ASPECT)) / 2));
  const banks = Math.ceil(lines.length / perBank);
  const plan = {
    width: banks * pitch.x,
    depth: Math.min(perBank, lines.length) * pitch.z + AISLE + 0.2,
    height: RACK.plinth + top + RACK.crown,
    rows: [],
    aisles: [],
    racks: [],
    nodes: [],
  };

  lines.forEach(({ row, label, racks }, index) => {
    const [bank, place] = [Math.floor(index / perBank), index % perBank];
    const middle = (bank - (banks - 1) / 2) * pitch.x;
    const start = middle - length / 2;
    const z = (place - (Math.min(perBank, lines.length) - 1) / 2) * pitch.z;
    const facing = place % 2 ? -1 : 1;
    plan.rows.push({ label, x: start + racks.length * RACK.width, z });
    if (place === 0) plan.aisles.push({ isHot: true, x: middle, z: z - pitch.z / 2, length });
    plan.aisles.push({ isHot: facing < 0, x: middle, z: z + pitch.z / 2, length });
    racks.forEach((slots, at) => {
      const rack = { row, x: start + (at + 0.5) * RACK.width, z, facing };
      plan.racks.push(rack);
      for (const { name, from, height } of slots) plan.nodes.push({ name, rack, height, y: RACK.plinth + from + height / 2 });
    });
  });
  return plan;
}
