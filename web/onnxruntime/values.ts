// Between onnxruntime's values and Fourlane's own.

import { newArray } from "../base/arrays.ts";
import { unpacked } from "../base/elements.ts";
import type { Tensor as PlainTensor } from "../base/tensor.ts";
import type { ModelValue } from "../base/values.ts";
import type { GpuTensor } from "../model/device_model.ts";
import type { InferenceSession } from "./session_types.ts";
import { isPacked, Tensor } from "./tensor.ts";

function packed({ data }: PlainTensor<"int4" | "uint4">): Uint8Array {
  return newArray("uint8", Math.ceil(data.length / 2)).map(
    (_, i) => ((data[2 * i] as number) & 15) | ((data[2 * i + 1] ?? 0) << 4),
  );
}

export function resultOf(result: ModelValue | GpuTensor): InferenceSession.Value {
  if (result === null || result instanceof Map) return result;
  if (Array.isArray(result)) return result.map(resultOf) as InferenceSession.Value;
  const { type, shape } = result;
  if (!("buffer" in result)) {
    const data = isPacked(type) ? packed(result as PlainTensor<"int4">) : result.data;
    return new Tensor(type, data, shape);
  }
  return Tensor.fromGpuBuffer(result.buffer, {
    dataType: type,
    dims: shape,
    download: async () => (await result.read()).data,
    dispose: () => result.dispose(),
  });
}

/** A model on the CPU reads a GPU tensor's `data`, which says what to do instead. */
export function feedOf(given: unknown, isOnGpu: boolean): unknown {
  if (Array.isArray(given) && given[0] instanceof Tensor)
    return given.map((each) => feedOf(each, isOnGpu));
  const tensor: InferenceSession.TensorLike = Object(given);
  const { type, dims: shape } = tensor;
  if (isOnGpu && tensor.location === "gpu-buffer") return { type, shape, buffer: tensor.gpuBuffer };
  // With a single element, `run` could not tell that it is packed.
  if (!(given instanceof Tensor) || !isPacked(type)) return given;
  return { type, shape, data: unpacked(given.data as Uint8Array, type as "int4", given.size) };
}
