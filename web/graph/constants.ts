// WebNN's forms of a constant.
import { arrayClasses, checkedType, type NumberType } from "../base/arrays.ts";
import { isPackable, unpacked } from "../base/elements.ts";
import { FourlaneError } from "../base/errors.ts";
import { tagOf } from "../base/messages.ts";
import { checkedShape, elementCount } from "../base/shape.ts";
import type { ElementType } from "../base/tensor.ts";

/** The type and the shape of a tensor, as WebNN gives them. */
export interface Descriptor {
  dataType: ElementType;
  shape: readonly number[];
}

/** From here on, a number rounds to infinity. */
const overflows: Partial<Record<NumberType, number>> = {
  float16: 65520,
  bfloat16: 3.39617752923046e38,
  float32: 3.4028235677973366e38,
};

/**
 * Brings a number into the range of a type. A float overflows to infinity. An integer saturates and
 * drops its fraction, and NaN is 0. What is no number is left for the tensor's own check.
 */
export function nearestIn(type: NumberType, value: unknown): unknown {
  if (typeof value !== "number" && typeof value !== "bigint") return value;
  const [, unsigned, bits] = /^(u?)int(\d+)$/.exec(type) ?? [];
  if (bits === undefined) {
    const float = Number(value);
    return Math.abs(float) >= (overflows[type] ?? Infinity) ? float * Infinity : float;
  }
  const count = 2n ** BigInt(bits);
  const lowest = unsigned ? 0n : -count / 2n;
  const highest = lowest + count - 1n;
  if (value < lowest) return lowest;
  if (value > highest) return highest;
  return typeof value === "bigint" ? value : Math.trunc(value) || 0;
}

/** A buffer, a DataView or a Uint8Array holds the bytes of the elements, whatever their type. */
export function fromDescriptor(descriptor: Descriptor, buffer: unknown): object {
  const type = checkedType(descriptor.dataType, "the constant");
  const shape = checkedShape(descriptor.shape, "the constant");
  let data = buffer;
  if (/^(Uint8Array|DataView|(Shared)?ArrayBuffer)$/.test(tagOf(buffer))) {
    const bytes = ArrayBuffer.isView(buffer)
      ? new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.byteLength)
      : new Uint8Array(buffer as ArrayBuffer);
    const Class = arrayClasses[type];
    if (bytes.length % Class.BYTES_PER_ELEMENT !== 0)
      throw new FourlaneError(
        "badShape",
        `${bytes.length} bytes are no whole number of ${type} elements`,
      );
    // The copy is aligned.
    data = new Class(bytes.slice().buffer);
    // Packed elements are told by their number of bytes, which does not work for a single one.
    if (isPackable(type) && bytes.length === 1 && elementCount(shape) === 1)
      data = unpacked(bytes, type, 1);
  }
  return { type, shape, data };
}
