// What stands still: the floor, its aisles and the racks.
import { BufferGeometry, Group, LineBasicMaterial, LineSegments, MeshBasicMaterial, MeshLambertMaterial, Vector3 } from "../../vendor/three.js";
import { batch, box, drawing, mat } from "./batch.js";
import { AISLE, RACK } from "./layout.js";

const TILE = 0.8;
const SLAB = 0.22;
const PANEL = 0.05;

const lines = (points, material) => new LineSegments(new BufferGeometry().setFromPoints(points.map((point) => new Vector3(...point))), material);

function edgesOf([x, y, z, width, height, depth]) {
  const corner = (bits) => [x + width * ((bits & 1) - 0.5), y + height * (((bits >> 1) & 1) - 0.5), z + depth * ((bits >> 2) - 0.5)];
  return [0, 3, 5, 6].flatMap((from) => [1, 2, 4].flatMap((axis) => [corner(from), corner(from ^ axis)]));
}

function jointsOf({ width, depth }) {
  const across = (extent) => Array.from({ length: Math.ceil(extent / TILE - 1.01) }, (_, at) => (at + 1) * TILE - extent / 2);
  return [
    ...across(width).flatMap((x) => [[x, 0, -depth / 2], [x, 0, depth / 2]]),
    ...across(depth).flatMap((z) => [[-width / 2, 0, z], [width / 2, 0, z]]),
  ];
}

function panelsOf({ x, z }, height) {
  const side = (RACK.width - PANEL) / 2;
  return [
    [x - side, height / 2, z, PANEL, height, RACK.depth],
    [x + side, height / 2, z, PANEL, height, RACK.depth],
    [x, RACK.plinth / 2, z, RACK.width - 2 * PANEL, RACK.plinth, RACK.depth],
    [x, height - RACK.crown / 2, z, RACK.width - 2 * PANEL, RACK.crown, RACK.depth],
  ];
}

function insideOf({ x, z }, height) {
  const clear = height - RACK.plinth - RACK.crown;
  return [x, RACK.plinth + clear / 2, z, RACK.width - 2 * PANEL, clear, RACK.depth];
}

// A painted shadow costs nothing to light, however large the hall.
function softSpot(context) {
  const fade = context.createRadialGradient(32, 32, 0, 32, 32, 32);
  for (const [at, alpha] of [[0, 1], [0.35, 0.8], [0.7, 0.2], [1, 0]]) fade.addColorStop(at, `rgb(255 255 255 / ${alpha})`);
  context.fillStyle = fade;
  context.fillRect(0, 0, 64, 64);
}

/** `walls` is what can hide a node from the pointer. */
export function raiseBuilding(plan, palette) {
  const { racks, height } = plan;
  const card = (color) => new MeshLambertMaterial({ color, polygonOffset: true, polygonOffsetFactor: 1, polygonOffsetUnits: 1 });
  const slab = [0, -SLAB / 2, 0, plan.width, SLAB, plan.depth];
  const aisles = (isHot, color) => {
    const strips = plan.aisles.filter((aisle) => aisle.isHot === isHot).map(({ x, z, length }) => [x, 0, z, length, 1, AISLE]);
    return batch(mat(), new MeshBasicMaterial({ color }), strips);
  };
  const shade = new MeshBasicMaterial({ color: palette.shadow, map: drawing(64, 64, softSpot), transparent: true, opacity: 0.3, depthWrite: false });

  // These lie in one plane, so their order decides between them, and not their depth.
  const floor = [
    batch(box(), card(palette.floor), [slab]),
    aisles(false, palette.cold),
    aisles(true, palette.hot),
    lines(jointsOf(plan), new LineBasicMaterial({ color: palette.joints })),
  ];
  floor.forEach((layer, at) => {
    layer.renderOrder = at - floor.length;
    if (at) Object.assign(layer.material, { depthTest: false, depthWrite: false });
  });

  const walls = batch(box(), card(palette.rack), racks.flatMap((rack) => panelsOf(rack, height)));
  const outlines = [slab, ...racks.map(({ x, z }) => [x, height / 2, z, RACK.width, height, RACK.depth])];
  const group = new Group().add(
    ...floor,
    batch(mat(), shade, racks.map(({ x, z }) => [x + 0.2, 0.01, z - 0.1, 2.3, 1, 2.7])),
    batch(box(), card(palette.inside), racks.map((rack) => insideOf(rack, height))),
    walls,
    lines(outlines.flatMap(edgesOf), new LineBasicMaterial({ color: palette.edges })),
  );
  return { group, walls };
}
