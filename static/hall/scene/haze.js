// Warm air behind each rack, as thick as its row's cooling is loaded.
import { Color, Group, InstancedBufferAttribute, PlaneGeometry, ShaderMaterial } from "../../vendor/three.js";
import { batch } from "./batch.js";
import { RACK } from "./layout.js";

const PUFFS_PER_RACK = 3;

const vertexShader = `
  uniform float seconds;
  attribute float load, phase;
  varying vec2 offset;
  varying float density;
  void main() {
    float age = fract(phase + seconds / 14.0);
    vec4 centre = instanceMatrix[3] + vec4(0.15 * sin(40.0 * phase + 4.0 * age), age * (1.2 + 0.7 * load), 0.0, 0.0);
    offset = 2.0 * position.xy;
    density = 0.17 * load * sin(3.1416 * age);
    float size = load > 0.0 ? 1.7 + age : 0.0;
    gl_Position = projectionMatrix * (modelViewMatrix * centre + vec4(size * position.xy, 0.0, 0.0));
  }`;

const fragmentShader = `
  uniform vec3 tint;
  varying vec2 offset;
  varying float density;
  void main() {
    float fade = max(0.0, 1.0 - dot(offset, offset));
    gl_FragColor = vec4(tint, density * fade * fade);
    #include <colorspace_fragment>
  }`;

/** The heat that a row gives off, as a share of what its cooling can take. Null if either is unknown. */
export function loadOf(row) {
  if (row?.it_kw == null || row.cooling_kw == null) return null;
  return row.it_kw > 0 ? row.it_kw / row.cooling_kw : 0;
}

export function releaseHaze(plan, palette) {
  const sources = plan.racks.flatMap((rack) => Array(PUFFS_PER_RACK).fill(rack));
  const loads = new InstancedBufferAttribute(new Float32Array(sources.length), 1);
  const phases = Float32Array.from(sources, (_, at) => (at * 0.381966) % 1);
  const geometry = new PlaneGeometry().setAttribute("load", loads).setAttribute("phase", new InstancedBufferAttribute(phases, 1));
  const uniforms = { seconds: { value: 0 }, tint: { value: new Color(palette.haze) } };
  const material = new ShaderMaterial({ uniforms, vertexShader, fragmentShader, transparent: true, depthWrite: false });
  const puffs = batch(geometry, material, sources.map(({ x, z, facing }) => [x, 0.6, z - facing * (RACK.depth / 2 + 0.8), 1, 1, 1]));
  puffs.renderOrder = 1;

  return {
    group: new Group().add(puffs),
    isVisible: () => puffs.visible,
    driftTo(seconds) {
      uniforms.seconds.value = seconds;
    },
    follow(rows) {
      const byName = new Map(rows.map((row) => [row.name, Math.min(1.5, loadOf(row) ?? 0)]));
      loads.set(sources.map((rack) => byName.get(rack.row) ?? 0)).needsUpdate = true;
      puffs.visible = loads.array.some((load) => load > 0);
    },
  };
}
