// The WGSL that finds elements.

import type { Operand } from "../descriptors.ts";
import { type Accessor, type Kernel, scalarOf, vectorOf } from "./kernel.ts";

type Sizes = readonly number[];

/** The same walk over fewer axes, from the innermost. */
function merged(shape: Sizes, strides: Sizes): { size: number; stride: number }[] {
  const axes: { size: number; stride: number }[] = [];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    const [size, stride] = [shape[axis] as number, strides[axis] as number];
    const inner = axes.at(-1);
    if (size === 1) continue;
    if (inner && inner.size * inner.stride === stride) inner.size *= size;
    else axes.push({ size, stride });
  }
  return axes;
}

export const isDense = ({ shape, strides }: Operand): boolean =>
  merged(shape, strides).every(({ stride }, i) => i === 0 && stride === 1);

/** Where element `index` of `shape` lies, by these strides. */
export function offsetOf(k: Kernel, index: string, shape: Sizes, strides: Sizes): string {
  const axes = merged(shape, strides);
  const terms: string[] = [];
  let inner = 1;
  for (const [i, { size, stride }] of axes.entries()) {
    if (stride !== 0) {
      let term = `(${index})`;
      if (i > 0) term += ` / ${k.size(inner)}`;
      if (i < axes.length - 1) term += ` % ${k.size(size)}`;
      terms.push(stride === 1 ? term : `${term} * ${k.size(stride)}`);
    }
    inner *= size;
  }
  return terms.join(" + ") || "0u";
}

/** The strides by which `own` is repeated to fill `shape`. */
export function broadcastStrides(own: Pick<Operand, "shape" | "strides">, shape: Sizes): number[] {
  const added = shape.length - own.shape.length;
  return shape.map((_, axis) =>
    (own.shape[axis - added] ?? 1) === 1 ? 0 : (own.strides[axis - added] as number),
  );
}

/** The element of `operand` for element `index` of the `shape` that it broadcasts to. */
export const broadcastAt = (k: Kernel, operand: Operand, shape: Sizes, index: string): string =>
  k.use(operand).at(offsetOf(k, index, shape, broadcastStrides(operand, shape)));

/** Whether every row along the last axis starts at a multiple of 4, and has whole vectors. */
export const hasAlignedRows = ({ shape, strides }: Pick<Operand, "shape" | "strides">): boolean =>
  strides.at(-1) === 1 &&
  (shape.at(-1) as number) % 4 === 0 &&
  strides.slice(0, -1).every((stride, axis) => stride % 4 === 0 || shape[axis] === 1);

/** Reads elements `first` to `first + 3` of the row at `start`, with zeros past its end. */
export type RowReader = (start: string, first: string) => string;

export function rowReader(
  k: Kernel,
  x: Accessor,
  row: Pick<Operand, "shape" | "strides"> = x.operand,
): RowReader {
  if (hasAlignedRows(row)) return (start, first) => x.at4(`${start} + ${first}`);
  const length = k.size(row.shape.at(-1) as number);
  const stride = k.size(row.strides.at(-1) as number);
  return (start, first) => {
    const values = vectorOf((j) => x.at(`${start} + (${first} + ${j}u) * ${stride}`));
    const isInside = `${first} + vec4u(0, 1, 2, 3) < vec4(${length})`;
    return `select(vec4<${scalarOf(x.type)}>(), ${values}, ${isInside})`;
  };
}
