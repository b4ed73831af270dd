import { FourlaneError } from "./errors.ts";
import type { ArrayOfType, DataType } from "./tensor.ts";

export type DataArray = ArrayOfType[DataType];

export interface ArrayClass {
  new (length: number): DataArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): DataArray;
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
}

export const arrayClasses: Readonly<Record<DataType, ArrayClass>> = {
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
};

export const maxRank = 12;
export const maxElements = 2 ** 31 - 1;

export function elementCount(shape: readonly number[]): number {
  let count = 1;
  for (const size of shape) count *= size;
  return count;
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** Copies between arrays of one class, which the types of `set` cannot express. */
export function copyInto(to: DataArray, from: DataArray, offset = 0): void {
  (to as Uint8Array).set(from as Uint8Array, offset);
}

/** Runs `allocate`, and gives a failure to allocate its proper error. */
export function allocating<Result>(bytes: number, allocate: () => Result): Result {
  try {
    return allocate();
  } catch (cause) {
    throw new FourlaneError("outOfMemory", `could not allocate ${bytes} bytes`, { cause });
  }
}
