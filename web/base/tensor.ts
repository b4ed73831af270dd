/**
 * The typed array that holds each element type. A float16 or a bfloat16 is stored as its 16 bits,
 * and a bool as 0 or 1. A smaller float is stored as its bits too, and each element of a
 * `NarrowType` has a byte to itself.
 */
export interface ArrayOfType {
  float32: Float32Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float64: Float64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  float8e4m3fn: Uint8Array;
  float8e4m3fnuz: Uint8Array;
  float8e5m2: Uint8Array;
  float8e5m2fnuz: Uint8Array;
  float8e8m0: Uint8Array;
  float4e2m1: Uint8Array;
  int4: Int8Array;
  uint4: Uint8Array;
  int2: Int8Array;
  uint2: Uint8Array;
  string: string[];
}

/** Every type that a tensor's elements can have. */
export type ElementType = keyof ArrayOfType;

/** The floats of 8 and 4 bits, and the integers of 4 and 2 bits. */
export type NarrowType = Extract<ElementType, `float${8 | 4}${string}` | `${"" | "u"}int${4 | 2}`>;

/** The usual types of a tensor's elements: all but strings and the narrow types. */
export type DataType = Exclude<ElementType, NarrowType | "string">;

/**
 * An array with any number of axes. `data` holds the elements in row-major order. Once you have
 * tested `type`, TypeScript knows the class of `data`.
 */
export type Tensor<Type extends ElementType = DataType> = {
  [T in Type]: { type: T; shape: number[]; data: ArrayOfType[T] };
}[Type];

/**
 * The elements of a tensor that you pass in: a typed array, a plain or nested array, or a single
 * value.
 */
export type Elements =
  (ArrayBufferView & ArrayLike<number | bigint>) | number | bigint | boolean | readonly Elements[];

/**
 * What you can feed to an input. If you leave out the type or the shape, it is taken from what the
 * model declares for that input.
 */
export type TensorLike =
  | Elements
  | {
      data: Elements;
      type?: DataType | undefined;
      shape?: readonly number[] | undefined;
      /** Another name for `shape`. */
      dims?: readonly number[] | undefined;
    };

/** The name, type and shape that a model declares for an input or an output. */
export interface TensorInfo<Type extends ElementType = DataType> {
  readonly name: string;
  /** The type of the elements. In a `container`, this and `shape` describe the values inside. */
  readonly type: Type;
  /**
   * The size of each axis, such as `["batch", 784]`. A free dimension, whose size can differ from
   * run to run, appears as its name, or as null if it has no name. The whole shape is null if the
   * number of axes is unknown.
   */
  readonly shape: readonly (number | string | null)[] | null;
  /** What it is, if it is no tensor. A "mapSequence" is a sequence of maps. */
  readonly container?: "sequence" | "optional" | "optionalSequence" | "map" | "mapSequence";
  /** The type of the keys, if it is a map or a sequence of maps. */
  readonly keyType?: "int64" | "string";
}
