import type { DataArray, NumberType } from "../base/arrays.ts";
import { type FloatFormat, floatFormats } from "../base/elements.ts";
import { tagOf } from "../base/messages.ts";
import type { DataType, ElementType, Tensor, TensorInfo, TensorLike } from "../base/tensor.ts";
import type { ModelFeed, ModelValue } from "../base/values.ts";
import type { Engine } from "../graph/engine.ts";

export type AnyTensor = Tensor<ElementType>;

/** Tells a tensor from a sequence, a map and an empty optional. */
export const isTensor = (value: ModelValue | undefined): value is AnyTensor =>
  tagOf(value) === "Object";

function floatOf(bits: number, [signBit, mantissaBits, bias, end, nan]: FloatFormat): number {
  const [sign, magnitude] = [bits & signBit ? -1 : 1, bits & ~signBit];
  if (bits === nan || magnitude > end) return Number.NaN;
  if (magnitude === end) return end === nan ? Number.NaN : sign * Infinity;
  const exponent = magnitude >> mantissaBits;
  const fraction = (magnitude / 2 ** mantissaBits) % 1;
  const isSubnormal = exponent === 0 && mantissaBits > 0;
  return sign * (isSubnormal ? 2 * fraction : 1 + fraction) * 2 ** (exponent - bias);
}

/** A tensor's elements, with floats of 16 bits or fewer as the numbers that their bits stand for. */
export function valuesOf(tensor: Tensor<NumberType>): DataArray;
export function valuesOf(tensor: AnyTensor): AnyTensor["data"];
export function valuesOf({ type, data }: AnyTensor): AnyTensor["data"] {
  const format = floatFormats[type as NumberType];
  return format ? Float32Array.from(data as Uint16Array, (bits) => floatOf(bits, format)) : data;
}

/** A tensor in exactly the input's type, so that a timed run need not convert it. */
export function converted(
  engine: Engine,
  input: TensorInfo<ElementType>,
  tensor: ModelFeed,
): AnyTensor {
  const graph = engine.graph();
  const model = graph.build({
    same: graph.input(input.name, { type: input.type as DataType, shape: input.shape }),
  });
  try {
    return model.run({ [input.name]: tensor as TensorLike }).same as AnyTensor;
  } finally {
    model.dispose();
    graph.dispose();
  }
}
