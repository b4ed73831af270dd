/**
 * The typed array that holds each element type. A float16 or a bfloat16 is stored as its 16 bits,
 * and a bool as 0 or 1.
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
}

/** The type of a tensor's elements. */
export type DataType = keyof ArrayOfType;

/**
 * An array with any number of axes. `data` holds the elements in row-major order. Once you have
 * tested `type`, TypeScript knows the class of `data`.
 */
export type Tensor<Type extends DataType = DataType> = {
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
export interface TensorInfo {
  readonly name: string;
  readonly type: DataType;
  /**
   * The size of each axis, such as `["batch", 784]`. A free dimension, whose size can differ from
   * run to run, appears as its name, or as null if it has no name. The whole shape is null if the
   * number of axes is unknown.
   */
  readonly shape: readonly (number | string | null)[] | null;
}
