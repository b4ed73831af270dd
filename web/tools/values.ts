import type { Tensor as PlainTensor, TensorInfo, TensorLike } from "../base/tensor.ts";
import type { Engine } from "../graph/engine.ts";

function fromFloat16(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const special = fraction === 0 ? Infinity : NaN;
  const finite = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  return (bits >> 15 ? -1 : 1) * (exponent === 31 ? special : finite);
}

/** A tensor's elements, with half floats as the numbers that their bits stand for. */
export function valuesOf({ type, data }: PlainTensor): PlainTensor["data"] {
  if (type === "float16") return Float32Array.from(data, fromFloat16);
  if (type !== "bfloat16") return data;
  return new Float32Array(Uint32Array.from(data, (bits) => bits << 16).buffer);
}

/** The tensor in exactly the input's type, so that a timed run need not convert it. */
export function converted(engine: Engine, input: TensorInfo, tensor: TensorLike): PlainTensor {
  const graph = engine.graph();
  const model = graph.build({
    same: graph.input(input.name, { type: input.type, shape: input.shape }),
  });
  try {
    return model.run({ [input.name]: tensor }).same as PlainTensor;
  } finally {
    model.dispose();
    graph.dispose();
  }
}
