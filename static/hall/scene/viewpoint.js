// The camera. It keeps the whole hall in view until somebody moves it.
import { Box3, OrbitControls, PerspectiveCamera, Spherical, Vector3 } from "../../vendor/three.js";

const TURN = Math.PI / 24;
const ZOOM = 1.25;
const TILT = 0.94;
const FILL = 0.96;

export function takeViewpoint(canvas, onMove) {
  const camera = new PerspectiveCamera(22);
  const controls = Object.assign(new OrbitControls(camera, canvas), { maxPolarAngle: 1.48, minDistance: 3, zoomToCursor: true, screenSpacePanning: false });
  let plan;
  let isMoved = false;

  function standAt(spherical) {
    camera.position.setFromSpherical(spherical.makeSafe()).add(controls.target);
    controls.update();
  }

  function frameHall() {
    isMoved = false;
    if (!plan) return;
    const { width, depth, height } = plan;
    const corners = [-0.5, 0.5].flatMap((x) => [-0.5, 0.5].flatMap((z) => [[x * width, -0.3, z * depth], [x * (width - 3), height + 0.6, z * (depth - 4)]]));
    const stand = new Spherical(3 * Math.hypot(width, depth), TILT, depth > 1.5 * width && camera.aspect > 1 ? 0.85 : 0.42);
    controls.maxDistance = Infinity;
    controls.target.set(0, 0, 0);
    // Perspective leaves no formula for the fit, but a few corrections find it.
    for (let round = 0; round < 8; round++) {
      standAt(stand);
      const seen = new Box3().setFromPoints(corners.map((corner) => new Vector3(...corner).project(camera)));
      const middle = seen.getCenter(new Vector3()).setZ(controls.target.clone().project(camera).z).unproject(camera);
      controls.target.copy(middle.sub(camera.position).multiplyScalar(camera.position.y / -middle.y).add(camera.position));
      stand.radius *= (Math.max(seen.max.x - seen.min.x, seen.max.y - seen.min.y) / 2 / FILL) ** 0.8;
    }
    standAt(stand);
    Object.assign(controls, { maxDistance: 2 * stand.radius, maxTargetRadius: Math.hypot(width, depth) / 2 });
  }

  function move({ turn = 0, tilt = 0, zoom = 0 }) {
    isMoved = true;
    const { radius, phi, theta } = new Spherical().setFromVector3(camera.position.clone().sub(controls.target));
    standAt(new Spherical(radius / ZOOM ** zoom, phi + tilt * TURN, theta + turn * TURN));
  }

  function pan({ turn = 0, tilt = 0 }) {
    isMoved = true;
    const step = new Vector3(turn, 0, tilt).applyAxisAngle(camera.up, controls.getAzimuthalAngle()).multiplyScalar(controls.getDistance() / 30);
    for (const point of [camera.position, controls.target]) point.add(step);
    controls.update();
  }

  const keys = { ArrowLeft: { turn: -1 }, ArrowRight: { turn: 1 }, ArrowUp: { tilt: -1 }, ArrowDown: { tilt: 1 }, "+": { zoom: 1 }, "=": { zoom: 1 }, "-": { zoom: -1 } };
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Home") frameHall();
    else if (!keys[event.key]) return;
    else if (event.shiftKey && event.key.startsWith("Arrow")) pan(keys[event.key]);
    else move(keys[event.key]);
    event.preventDefault();
  });
  canvas.addEventListener("wheel", () => (isMoved = true), { passive: true });
  canvas.addEventListener("pointermove", ({ buttons }) => (isMoved ||= buttons > 0));

  function project() {
    const distance = controls.getDistance();
    Object.assign(camera, { near: distance / 8, far: 2 * distance + (plan ? plan.width + plan.depth : 1) });
    camera.updateProjectionMatrix();
    camera.updateMatrixWorld();
    onMove();
  }
  controls.addEventListener("change", project);

  return {
    camera,
    move,
    frameHall,
    fit(newPlan, aspect) {
      [plan, camera.aspect] = [newPlan, aspect];
      project();
      if (!isMoved) frameHall();
    },
  };
}
