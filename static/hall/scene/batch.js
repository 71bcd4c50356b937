// Many copies of one shape in one draw call, and the small drawings that they wear.
import { BoxGeometry, CanvasTexture, InstancedMesh, Matrix4, PlaneGeometry, SRGBColorSpace } from "../../vendor/three.js";

const matrix = new Matrix4();

export const box = () => new BoxGeometry();
export const mat = () => new PlaneGeometry().rotateX(-Math.PI / 2);

/** A piece is [x, y, z, width, height, depth], about its centre. */
export function arrange(mesh, pieces) {
  pieces.forEach(([x, y, z, ...size], at) => mesh.setMatrixAt(at, matrix.makeScale(...size).setPosition(x, y, z)));
  mesh.count = pieces.length;
  mesh.visible = pieces.length > 0;
  mesh.instanceMatrix.needsUpdate = true;
  mesh.boundingSphere = null;
  return mesh;
}

export function batch(geometry, material, pieces, capacity = pieces.length) {
  const mesh = new InstancedMesh(geometry, material, capacity);
  mesh.frustumCulled = false;
  return arrange(mesh, pieces);
}

export function drawing(width, height, draw) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  draw(canvas.getContext("2d"));
  return Object.assign(new CanvasTexture(canvas), { colorSpace: SRGBColorSpace });
}

export function discard(group) {
  group.removeFromParent();
  for (const part of group.children) {
    for (const held of [part.geometry, part.material.map, part.material]) held?.dispose();
    if (part.isInstancedMesh) part.dispose();
  }
}
