import { FourlaneError } from "../base/errors.ts";
import { shapeText } from "../base/messages.ts";
import type { Tensor } from "../base/tensor.ts";
import { valuesOf } from "../tools/values.ts";

/** For each type of half float, the value of every bit pattern. */
const tables: Partial<Record<"float16" | "bfloat16", Float32Array>> = {};

function widened(type: keyof typeof tables, bits: Uint16Array): Float32Array {
  tables[type] ??= valuesOf({
    type,
    shape: [],
    data: new Uint16Array(2 ** 16).map((_, i) => i),
  }) as Float32Array;
  const table = tables[type];
  const values = new Float32Array(bits.length);
  for (let i = 0; i < bits.length; i++) values[i] = table[bits[i] as number] as number;
  return values;
}

/** The logits of the last position. */
export function lastLogits({ type, shape, data }: Tensor): Float32Array {
  const start = data.length - (shape.at(-1) ?? 1);
  if (data.length > 0 && shape.length > 1) {
    if (type === "float32") return data.subarray(start);
    if (type === "float16" || type === "bfloat16") return widened(type, data.subarray(start));
  }
  const message = `the logits must be floats of shape [1, tokens, vocabulary], but are ${type} ${shapeText(shape)}`;
  throw new FourlaneError("unsupported", message);
}
