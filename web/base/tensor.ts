/** The array that holds each element type. Half floats are bit patterns, and a bool is 0 or 1. */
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

/** Dense, row-major elements with a shape. Testing `type` narrows `data`. */
export type Tensor<Type extends DataType = DataType> = {
  [T in Type]: { type: T; shape: number[]; data: ArrayOfType[T] };
}[Type];

/** Elements as people have them: a typed array, plain or nested arrays, or one value. */
export type Elements =
  (ArrayBufferView & ArrayLike<number | bigint>) | number | bigint | boolean | readonly Elements[];

/** What an input accepts. Whatever is left out is taken from the input's declaration. */
export type TensorLike =
  | Elements
  | {
      data: Elements;
      type?: DataType | undefined;
      shape?: readonly number[] | undefined;
      /** Another name for `shape`. */
      dims?: readonly number[] | undefined;
    };

/** An input or an output of a model. */
export interface TensorInfo {
  readonly name: string;
  readonly type: DataType;
  /** A free size is its name, or null if it has none. The shape is null if its rank is unknown. */
  readonly shape: readonly (number | string | null)[] | null;
}
