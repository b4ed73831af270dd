// Turns the values that a caller has into the array of one element type.

import { arrayClasses, type DataArray, newArray } from "./arrays.ts";
import { FourlaneError } from "./errors.ts";
import { described, tagOf } from "./messages.ts";
import type { DataType } from "./tensor.ts";

/** The nearest half float's bit pattern, ties to even, or undefined if the value overflows. */
function halfBits(value: number, mantissaBits: number): number | undefined {
  const infinity = (0x7fff >> mantissaBits) << mantissaBits;
  if (Number.isNaN(value)) return infinity | (1 << (mantissaBits - 1));
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const magnitude = Math.abs(value);
  if (magnitude === Infinity) return sign | infinity;
  const lowestExponent = 2 - 2 ** (14 - mantissaBits);
  // Should log2 err next to a power of two, the units round to that power all the same.
  const exponent = Math.max(lowestExponent, Math.floor(Math.log2(magnitude)));
  const units = magnitude / 2 ** (exponent - mantissaBits);
  const rounded = units % 1 === 0.5 ? 2 * Math.round(units / 2) : Math.round(units);
  const bits = (exponent - lowestExponent) * 2 ** mantissaBits + rounded;
  return bits < infinity ? sign | bits : undefined;
}

/** Gives what to store for a value, or undefined if the type cannot hold it. */
type Encoder = (value: number | bigint) => number | bigint | undefined;

function encoderFor(type: DataType): Encoder {
  switch (type) {
    case "float64":
      return Number;
    case "float32":
      return (value) => {
        const float = Number(value);
        return Number.isFinite(float) && !Number.isFinite(Math.fround(float)) ? undefined : float;
      };
    case "float16":
      return (value) => halfBits(Number(value), 10);
    case "bfloat16":
      return (value) => halfBits(Number(value), 7);
  }
  const bits = type === "bool" ? 1 : 8 * arrayClasses[type].BYTES_PER_ELEMENT;
  const lowest = type.startsWith("int") ? -(2 ** (bits - 1)) : 0;
  const end = lowest + 2 ** bits;
  return (value) => {
    if (value < lowest || value >= end) return undefined;
    if (typeof value === "number" && !Number.isInteger(value)) return undefined;
    return bits === 64 ? BigInt(value) : Number(value);
  };
}

/** Whether every byte is 0 or 1. Most are read as words, which is several times as fast. */
function holdsBools(bytes: Uint8Array): boolean {
  const { length } = bytes;
  let bits = 0;
  let i = 0;
  // Asking a small array for its buffer is slow.
  if (length > 64) {
    for (; (bytes.byteOffset + i) % 4 > 0; i++) bits |= bytes[i] as number;
    const words = new Int32Array(bytes.buffer, bytes.byteOffset + i, (length - i) >>> 2);
    let k = 0;
    for (; k + 3 < words.length; k += 4) {
      bits |= (words[k] as number) | (words[k + 1] as number);
      bits |= (words[k + 2] as number) | (words[k + 3] as number);
    }
    i += 4 * k;
  }
  for (; i < length; i++) bits |= bytes[i] as number;
  return (bits & 0xfefefefe) === 0;
}

/**
 * Returns `values` itself where it already is the right array, and otherwise a checked copy.
 * `subject` names the tensor in errors.
 */
export function toArray(values: ArrayLike<unknown>, type: DataType, subject: string): DataArray {
  const Class = arrayClasses[type];
  if (type !== "bool" || (values instanceof Uint8Array && holdsBools(values))) {
    if (values instanceof Class) return values;
    const tag = tagOf(values);
    if (tag === Class.name || (tag === "Float16Array" && type === "float16")) {
      const { buffer, byteOffset, length } = values as DataArray;
      return length > 0 ? new Class(buffer, byteOffset, length) : new Class(0);
    }
  }
  const { length } = values;
  const array = newArray(type, length);
  const encode = encoderFor(type);
  for (let i = 0; i < length; i++) {
    const given = values[i];
    const value = typeof given === "boolean" ? Number(given) : given;
    const stored =
      typeof value === "number" || typeof value === "bigint" ? encode(value) : undefined;
    if (stored === undefined) {
      const message = `${subject} is ${type}, which cannot hold ${described(given)} (element ${i})`;
      throw new FourlaneError("badType", message);
    }
    array[i] = stored;
  }
  return array;
}
