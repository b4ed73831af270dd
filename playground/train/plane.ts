// Draws the points over the network's regions.
import { colour } from "../page.ts";
import { classes, gridSize, type Point } from "./points.ts";

type Context = CanvasRenderingContext2D;

const layer = Object.assign(document.createElement("canvas"), {
  width: gridSize,
  height: gridSize,
});

/** Each class's colour is laid on as thickly as the class is likely. */
function drawRegions(context: Context, regions: Float32Array): void {
  const own = layer.getContext("2d") as Context;
  const image = own.createImageData(gridSize, gridSize);
  for (let label = 0; label < classes; label++) {
    for (let i = 0; i < gridSize ** 2; i++)
      image.data[4 * i + 3] = 80 * (regions[i * classes + label] as number) ** 2;
    own.putImageData(image, 0, 0);
    own.globalCompositeOperation = "source-in";
    own.fillStyle = colour(`class-${label}`);
    own.fillRect(0, 0, gridSize, gridSize);
    context.drawImage(layer, -1, -1, 2, 2);
  }
}

/** Shapes tell the classes apart where colours do not. */
function outline({ x, y, label }: Point): Path2D {
  const path = new Path2D();
  const radius = 0.024;
  if (label === 0) path.arc(x, -y, radius, 0, 2 * Math.PI);
  if (label === 1) path.rect(x - 0.9 * radius, -y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
  for (let corner = 0; label === 2 && corner < 3; corner++) {
    const angle = (2 * Math.PI * corner) / 3;
    path.lineTo(x + 1.35 * radius * Math.sin(angle), -y - 1.35 * radius * Math.cos(angle));
  }
  path.closePath();
  return path;
}

export interface Scene {
  points: readonly Point[];
  regions: Float32Array | undefined;
  /** Where the keyboard would add a point. */
  cursor: { x: number; y: number } | undefined;
}

export function drawPlane(canvas: HTMLCanvasElement, { points, regions, cursor }: Scene): void {
  const context = canvas.getContext("2d") as Context;
  const half = canvas.width / 2;
  context.setTransform(half, 0, 0, half, half, half);
  context.clearRect(-1, -1, 2, 2);
  if (regions) drawRegions(context, regions);
  const fills = Array.from({ length: classes }, (_, label) => colour(`class-${label}`));
  context.lineWidth = 0.007;
  context.strokeStyle = colour("card");
  for (const point of points) {
    const path = outline(point);
    context.fillStyle = fills[point.label] as string;
    context.fill(path);
    context.stroke(path);
  }
  if (!cursor) return;
  context.strokeStyle = colour("text");
  context.strokeRect(cursor.x - 0.045, -cursor.y - 0.045, 0.09, 0.09);
}
