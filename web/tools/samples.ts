// Made-up inputs, to time a model without its data. The command and the playground share them.

import { elementCount } from "../base/shape.ts";
import type { TensorInfo } from "../base/tensor.ts";

type Declared = Pick<TensorInfo, "name" | "shape"> & { readonly type: string };

export interface Sample {
  shape: number[];
  /** The model converts them to its input's type. */
  data: Float32Array | Float64Array;
}

/** For each axis, its size, or else what to call it: its name, or such as "x:0". */
function axesOf({ name, shape }: Declared): (number | string)[] {
  return (shape ?? [null]).map((size, axis) => size ?? `${name}:${axis}`);
}

export function freeSizes(inputs: readonly Declared[]): string[] {
  return [...new Set(inputs.flatMap(axesOf).filter((size) => typeof size === "string"))];
}

export const isFloat = ({ type }: Declared): boolean => type.includes("float");

/**
 * Floats are the same noise in each call. Integers are all `fill`, and 1 suits ids and masks. A free
 * size is 1 unless `sizes` has it.
 */
export function sampleOf(input: Declared, sizes: ReadonlyMap<string, number>, fill = 1): Sample {
  const shape = axesOf(input).map((size) =>
    typeof size === "number" ? size : (sizes.get(size) ?? 1),
  );
  const length = elementCount(shape);
  if (length > 2 ** 29) throw new RangeError(`an input of shape [${shape}] is too large`);
  if (!isFloat(input)) return { shape, data: new Float64Array(length).fill(fill) };
  const data = new Float32Array(length);
  for (let i = 0, state = 1; i < length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    data[i] = state / 2 ** 31;
  }
  return { shape, data };
}
