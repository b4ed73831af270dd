// Turns the values that a caller has into the array of one element type.

import { arrayClasses, type DataArray, type NumberType, newArray } from "./arrays.ts";
import { FourlaneError } from "./errors.ts";
import { described, tagOf } from "./messages.ts";

/** The last two are bit patterns: the first that is past the finite values, and that of NaN. */
export type FloatFormat = [
  sign: number,
  mantissaBits: number,
  bias: number,
  end: number,
  nan?: number,
];

export const floatFormats: Partial<Record<NumberType, FloatFormat>> = {
  float16: [0x8000, 10, 15, 0x7c00, 0x7e00],
  bfloat16: [0x8000, 7, 127, 0x7f80, 0x7fc0],
  float8e4m3fn: [0x80, 3, 7, 0x7f, 0x7f],
  float8e4m3fnuz: [0x80, 3, 8, 0x80, 0x80],
  float8e5m2: [0x80, 2, 15, 0x7c, 0x7e],
  float8e5m2fnuz: [0x80, 2, 16, 0x80, 0x80],
  float4e2m1: [8, 1, 1, 8],
  float8e8m0: [0, 0, 127, 0xff, 0xff],
};

/** The nearest float's bit pattern, ties to even, or undefined if the format has none near it. */
function floatBits(value: number, format: FloatFormat): number | undefined {
  const [signBit, mantissaBits, bias, end, nan] = format;
  if (Number.isNaN(value)) return nan;
  const sign = value < 0 || Object.is(value, -0) ? signBit : 0;
  const magnitude = Math.abs(value);
  // Only some formats have an infinity, which then comes before the NaN.
  if (magnitude === Infinity) return end < (nan as number) ? sign | end : undefined;
  // Should log2 err next to a power of two, the units round to that power all the same.
  const exponent = Math.max(1 - bias, Math.floor(Math.log2(magnitude)));
  const units = magnitude / 2 ** (exponent - mantissaBits);
  const rounded = units % 1 === 0.5 ? 2 * Math.round(units / 2) : Math.round(units);
  const bits = (exponent + bias - 1) * 2 ** mantissaBits + rounded;
  if (bits >= end || (value < 0 && sign === 0)) return undefined;
  // Where the bits of -0 stand for NaN, it becomes 0.
  return bits === 0 && sign === nan ? 0 : sign | bits;
}

/** The width of an element in an ONNX file, which is the first number in its type's name. */
export const bitsOf = (type: NumberType): number => Number(/\d+/.exec(type) ?? 1);

/** Whether ONNX packs several elements of the type into a byte. */
export const isPackable = (type: NumberType): boolean => /t[24]/.test(type);

/** The least value of an integer type. */
const lowestOf = (type: NumberType): number =>
  type.startsWith("int") ? -(2 ** (bitsOf(type) - 1)) : 0;

/** Gives each of `count` elements a byte. ONNX packs the first of a byte into its low bits. */
export function unpacked(bytes: ArrayLike<number>, type: NumberType, count: number): DataArray {
  const bits = bitsOf(type);
  const lowest = lowestOf(type);
  const array = newArray(type, count);
  for (let i = 0; i < count; i++) {
    const byte = bytes[Math.floor((i * bits) / 8)] as number;
    array[i] = (((byte >> ((i * bits) % 8)) - lowest) & ((1 << bits) - 1)) + lowest;
  }
  return array;
}

/** Gives what to store for a value, or undefined if the type cannot hold it. */
type Encoder = (value: number | bigint) => number | bigint | undefined;

function encoderFor(type: NumberType): Encoder {
  switch (type) {
    case "float64":
      return Number;
    case "float32":
      return (value) => {
        const float = Number(value);
        return Number.isFinite(float) && !Number.isFinite(Math.fround(float)) ? undefined : float;
      };
  }
  const format = floatFormats[type];
  if (format) return (value) => floatBits(Number(value), format);
  const bits = bitsOf(type);
  const lowest = lowestOf(type);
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

export function cannotHold(subject: string, type: string, value: unknown, i: number): never {
  const message = `${subject} is ${type}, which cannot hold ${described(value)} (element ${i})`;
  throw new FourlaneError("badType", message);
}

/** The array of a type of 4 or 2 bits has room for values that the type does not. */
function checkRange(array: DataArray, type: NumberType, subject: string): DataArray {
  if (array.BYTES_PER_ELEMENT > 1 || !isPackable(type)) return array;
  const bits = bitsOf(type);
  const lowest = lowestOf(type);
  for (let i = 0; i < array.length; i++) {
    if (((array[i] as number) - lowest) >> bits !== 0) cannotHold(subject, type, array[i], i);
  }
  return array;
}

/**
 * Returns `values` itself where it already is the right array, and otherwise a checked copy.
 * `subject` names the tensor in errors.
 */
export function toArray(values: ArrayLike<unknown>, type: NumberType, subject: string): DataArray {
  const Class = arrayClasses[type];
  if (type !== "bool" || (values instanceof Uint8Array && holdsBools(values))) {
    if (values instanceof Class) return checkRange(values, type, subject);
    const tag = tagOf(values);
    if (tag === Class.name || (tag === "Float16Array" && type === "float16")) {
      const { buffer, byteOffset, length } = values as DataArray;
      const view = length > 0 ? new Class(buffer, byteOffset, length) : new Class(0);
      return checkRange(view, type, subject);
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
    array[i] = stored ?? cannotHold(subject, type, given, i);
  }
  return array;
}
