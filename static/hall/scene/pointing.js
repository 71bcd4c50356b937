// Between the screen and the model: which node lies under a point, and where a node shows.
import { Raycaster, Vector2, Vector3 } from "../../vendor/three.js";
import { RACK } from "./layout.js";

const CLICK_SLACK_PX = 5;

export function sightLines(canvas, camera, currentModel) {
  const raycaster = new Raycaster();

  function toScreen(...point) {
    const { x, y, z } = new Vector3(...point).project(camera);
    return { x: ((1 + x) * canvas.clientWidth) / 2, y: ((1 - y) * canvas.clientHeight) / 2, isInView: [x, y, z].every((each) => Math.abs(each) < 1) };
  }

  function nodeAt({ x, y }) {
    const model = currentModel();
    if (!model) return null;
    raycaster.setFromCamera(new Vector2((2 * x) / canvas.clientWidth - 1, 1 - (2 * y) / canvas.clientHeight), camera);
    const [hit] = raycaster.intersectObjects([model.servers.bodies, model.building.walls]);
    return hit?.object === model.servers.bodies ? model.plan.nodes[hit.instanceId].name : null;
  }

  /** In the window's coordinates, or null if the node is hidden from here. */
  function pointOf(name) {
    const slot = currentModel()?.plan.nodes.find((each) => each.name === name);
    if (!slot) return null;
    const { rack, y } = slot;
    const spot = toScreen(rack.x, y, rack.z + (Math.sign(camera.position.z - rack.z) * RACK.depth) / 2);
    const { left, top } = canvas.getBoundingClientRect();
    return spot.isInView && nodeAt(spot) === name ? { x: left + spot.x, y: top + spot.y } : null;
  }

  return { toScreen, nodeAt, pointOf };
}

export function followPointer(canvas, nodeAt, { onHover, onClick }) {
  const under = (event) => nodeAt({ x: event.offsetX, y: event.offsetY });
  let [pressed, isDrag] = [null, false];
  canvas.addEventListener("pointerdown", (event) => ([pressed, isDrag] = [event, !event.isPrimary]));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons && pressed) isDrag ||= Math.hypot(event.x - pressed.x, event.y - pressed.y) > CLICK_SLACK_PX;
    onHover(event.buttons ? null : under(event));
  });
  canvas.addEventListener("pointerleave", () => onHover(null));
  canvas.addEventListener("pointerup", (event) => {
    const name = pressed && !isDrag && event.button === 0 && under(event);
    pressed = null;
    if (name) onClick(name, event);
  });
}
