// Made-up inputs, to time a model without its data. The command and the playground share them.

import { isSequence } from "../base/containers.ts";
import { elementCount } from "../base/shape.ts";
import type { ElementType, TensorInfo } from "../base/tensor.ts";
import type { ModelValue } from "../base/values.ts";
import type { Engine } from "../graph/engine.ts";
import { converted } from "./values.ts";

type Declared = Pick<TensorInfo, "name" | "shape" | "keyType"> & { readonly type: string };

interface Sample {
  shape: number[];
  /** The model converts them to its input's type. */
  data: Float32Array | Float64Array | string[];
}

/** For each axis, its size, or else what to call it: its name, or such as "x:0". */
export function axesOf({ name, shape }: Declared): (number | string)[] {
  return (shape ?? [null]).map((size, axis) => size ?? `${name}:${axis}`);
}

export function freeSizes(inputs: readonly Declared[]): string[] {
  const axes = inputs.filter(({ keyType }) => keyType === undefined).flatMap(axesOf);
  return [...new Set(axes.filter((size) => typeof size === "string"))];
}

export const isFloat = ({ type }: Pick<Declared, "type">): boolean => type.includes("float");

/** A free size is 1 unless `sizes` has it. */
export function shapeOf(input: Declared, sizes: ReadonlyMap<string, number>): number[] {
  return axesOf(input).map((size) => (typeof size === "number" ? size : (sizes.get(size) ?? 1)));
}

function sampleOf(input: Declared, shape: number[], fill: number | string): Sample {
  const length = elementCount(shape);
  if (length > 2 ** 29) throw new RangeError(`an input of shape [${shape}] is too large`);
  if (input.type === "string") return { shape, data: new Array(length).fill(`${fill}`) };
  // This float has no sign.
  if (!isFloat(input) || input.type === "float8e8m0")
    return { shape, data: new Float64Array(length).fill(Number(fill)) };
  const data = new Float32Array(length);
  for (let i = 0, state = 1; i < length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    data[i] = state / 2 ** 31;
  }
  return { shape, data };
}

/**
 * Floats are the same noise in each call. Integers and strings are all `fill`, and 1 suits ids and
 * masks. A sequence has one element, and so has a map, whose key is `fill`.
 */
export function madeUpValue(
  engine: Engine,
  input: TensorInfo<ElementType>,
  sizes: ReadonlyMap<string, number>,
  fill: number | string = 1,
): ModelValue {
  const { keyType, type } = input;
  const value = keyType
    ? new Map([
        [keyType === "string" ? `${fill}` : BigInt(fill), type === "string" ? `${fill}` : 1],
      ])
    : converted(engine, input, sampleOf(input, shapeOf(input, sizes), fill));
  return (isSequence(input) ? [value] : value) as ModelValue;
}
