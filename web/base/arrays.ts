import { FourlaneError } from "./errors.ts";
import { described, tagOf } from "./messages.ts";
import type { ArrayOfType, DataType, NarrowType } from "./tensor.ts";

export type NumberType = DataType | NarrowType;
export type DataArray = ArrayOfType[DataType];

export interface ArrayClass {
  new (lengthOrElements: number | DataArray): DataArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): DataArray;
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
}

export const arrayClasses: Readonly<Record<NumberType, ArrayClass>> = {
  float32: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
  float8e4m3fn: Uint8Array,
  float8e4m3fnuz: Uint8Array,
  float8e5m2: Uint8Array,
  float8e5m2fnuz: Uint8Array,
  uint4: Uint8Array,
  int4: Int8Array,
  float4e2m1: Uint8Array,
  float8e8m0: Uint8Array,
  uint2: Uint8Array,
  int2: Int8Array,
};

/** The number of each type in ONNX, and in the engine. */
export const typeNumbers: Readonly<Record<NumberType, number>> = {
  float32: 1,
  uint8: 2,
  int8: 3,
  uint16: 4,
  int16: 5,
  int32: 6,
  int64: 7,
  bool: 9,
  float16: 10,
  float64: 11,
  uint32: 12,
  uint64: 13,
  bfloat16: 16,
  float8e4m3fn: 17,
  float8e4m3fnuz: 18,
  float8e5m2: 19,
  float8e5m2fnuz: 20,
  uint4: 21,
  int4: 22,
  float4e2m1: 23,
  float8e8m0: 24,
  uint2: 25,
  int2: 26,
};

export function checkedType(type: unknown, subject: string): DataType {
  if (typeof type === "string" && Object.hasOwn(typeNumbers, type)) return type as DataType;
  const message = `the type of ${subject} must be one of ${Object.keys(typeNumbers).join(", ")}`;
  throw new FourlaneError("badType", `${message}, but is ${described(type)}`);
}

/** Copies between arrays of one class, which the types of `set` cannot express. */
export function copyInto(to: DataArray, from: DataArray): void {
  (to as Uint8Array).set(from as Uint8Array);
}

function outOfMemory(bytes: number, cause: unknown): FourlaneError {
  return new FourlaneError("outOfMemory", `could not allocate ${bytes} bytes`, { cause });
}

export function newArray<Type extends NumberType>(type: Type, length: number): ArrayOfType[Type] {
  const Class = arrayClasses[type];
  try {
    return new Class(length) as ArrayOfType[Type];
  } catch (cause) {
    throw outOfMemory(length * Class.BYTES_PER_ELEMENT, cause);
  }
}

/** Unlike `slice`, the constructor does not fill its memory with zeros first. */
export function copyOf(type: DataType, data: DataArray): DataArray {
  try {
    return new arrayClasses[type](data);
  } catch (cause) {
    throw outOfMemory(data.byteLength, cause);
  }
}

/** A detached array has no elements, and must not pass for an empty one. */
export function isDetached(view: ArrayBufferView): boolean {
  try {
    if (view.byteLength === 0) new Uint8Array(view.buffer, 0, 0);
    return false;
  } catch {
    return true;
  }
}

export function isTypedArray(value: unknown): value is DataArray {
  return ArrayBuffer.isView(value) && "length" in value;
}

export function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || isTypedArray(value);
}

/** The element type that an array's class names: "int64" for a BigInt64Array. It may be none of ours. */
export function typeNameOf(array: unknown): string {
  return tagOf(array)
    .replace(/Big|Clamped|Array/g, "")
    .toLowerCase();
}
