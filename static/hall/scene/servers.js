// The nodes. Each shows at both ends of its rack, since half of the rows turn their backs.
import { Color, Group, MeshBasicMaterial, MeshLambertMaterial } from "../../vendor/three.js";
import { colourOf, colourOfState } from "../colours.js";
import { arrange, batch, box, drawing } from "./batch.js";
import { RACK } from "./layout.js";

const WIDTH = RACK.width - 0.13;
const PULLED_OUT = 0.16;
const colour = new Color();

const hasFailed = (node) => node.health === "failed" || node.state === "quarantined";

function bezel(context) {
  context.fillStyle = "#fff";
  context.fillRect(0, 0, 128, 64);
  context.fillStyle = "#e4e4e4";
  for (let fan = 0; fan < 8; fan++) context.fillRect(10 + fan * 14, 12, 10, 26);
  context.fillRect(10, 47, 108, 4);
}

function badge(strokes) {
  const map = drawing(64, 64, (context) => {
    context.fillStyle = "#10151d";
    context.fillRect(0, 0, 64, 64);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 10, lineCap: "round" }).stroke(new Path2D(strokes));
  });
  return new MeshBasicMaterial({ map });
}

export function installServers(plan, palette) {
  const count = plan.nodes.length;
  const bodies = batch(box(), new MeshBasicMaterial({ map: drawing(128, 64, bezel), transparent: true }), [], count);
  // Drawn after the haze, which would otherwise change what a colour says.
  bodies.renderOrder = 2;
  const frames = batch(box(), new MeshBasicMaterial({ color: palette.selected }), [], count);
  const crosses = batch(box(), badge("M17 17 47 47M47 17 17 47"), [], count);
  const pauses = batch(box(), badge("M22 16V48M42 16V48"), [], count);
  const pins = batch(box(), new MeshLambertMaterial({ color: colourOfState("quarantined") }), [], 2 * count);

  // A failure must show from across the hall, so its rack carries a pin.
  const pinOn = ({ x, z }) => [[x, plan.height + 0.25, z, 0.03, 0.5, 0.03], [x, plan.height + 0.6, z, 0.22, 0.22, 0.22]];

  function paint(state) {
    const pieces = { bodies: [], frames: [], crosses: [], pauses: [] };
    const troubled = new Set();
    plan.nodes.forEach(({ name, rack, y, height }, at) => {
      const node = state.nodes.get(name);
      const isChosen = state.selection.has(name) || state.inspected === name;
      const depth = RACK.depth + (isChosen ? PULLED_OUT : 0.01);
      const side = Math.min(0.22, height * 0.7);
      const badgeAt = (offset) => [rack.x + offset, y, rack.z, side, side, depth + 0.03];
      pieces.bodies.push([rack.x, y, rack.z, WIDTH, height * (isChosen ? 0.76 : 0.82), depth]);
      if (isChosen) pieces.frames.push([rack.x, y, rack.z, WIDTH + 0.09, height, depth - 0.03]);
      if (node.held) pieces.pauses.push(badgeAt(hasFailed(node) ? 0.14 : 0));
      if (hasFailed(node)) {
        pieces.crosses.push(badgeAt(node.held ? -0.14 : 0));
        troubled.add(rack);
      }
      bodies.setColorAt(at, colour.set(state.matches(node) ? colourOf(node, state) : palette.dimmed));
    });
    for (const [part, mesh] of Object.entries({ bodies, frames, crosses, pauses })) arrange(mesh, pieces[part]);
    arrange(pins, [...troubled].flatMap(pinOn));
    bodies.instanceColor.needsUpdate = true;
  }

  return { group: new Group().add(bodies, frames, crosses, pauses, pins), bodies, paint };
}
