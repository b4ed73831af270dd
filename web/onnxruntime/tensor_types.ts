// `Tensor` as programs see it. A class alone could not infer its type argument from the data.

import type { HostType } from "../base/host.ts";
import type { ArrayOfType } from "../base/tensor.ts";
import type { OptionsDimensions, OptionsFormat } from "./image_options.ts";
import { type GivenData, Tensor as TensorClass } from "./tensor.ts";

/** onnxruntime's tensor. Fourlane's own `run` takes it too. */
export interface Tensor<Type extends Tensor.Type = Tensor.Type> extends TensorClass<Type> {}
export const Tensor = TensorClass as unknown as TensorConstructor;

export type TypedTensor<Type extends Tensor.Type> = Tensor<Type>;

export declare namespace Tensor {
  type Type = keyof ArrayOfType;
  type DataTypeMap = ArrayOfType;
  type DataType = ArrayOfType[Type];
  type ElementTypeMap = { [Each in Type]: Each extends "bool" ? boolean : ArrayOfType[Each][0] };
  type ElementType = ElementTypeMap[Type];
  /** Fourlane's tensors are only ever at the first three. */
  type DataLocation = "cpu" | "gpu-buffer" | "none" | "cpu-pinned" | "texture" | "ml-tensor";

  type GpuBufferTypeFallback = { size: number; mapState: "mapped" | "pending" | "unmapped" };
  type GpuBufferType = HostType<"GPUBuffer", GpuBufferTypeFallback>;
  type MLTensorTypeFallback = { destroy(): void };
  type MLTensorType = HostType<"MLTensor", MLTensorTypeFallback>;
  type TextureType = HostType<"WebGLTexture", unknown>;

  type CpuPinnedDataTypes = Exclude<Type, "string">;
  type GpuBufferDataTypes = `float${16 | 32}` | `int${32 | 64}` | `uint${8 | 32}` | "bool";
  type MLTensorDataTypes = `float${16 | 32}` | `${"" | "u"}int${4 | 8 | 32 | 64}` | "bool";
  type TextureDataTypes = "float32";

  interface GpuBufferOptions<Element extends Type = Type> {
    /** By default "float32". */
    dataType?: Element | undefined;
    dims: readonly number[];
    /** Reads the buffer, for `getData`. */
    download?: (() => Promise<DataType>) | undefined;
    /** Is called once, when the tensor is disposed or releases its data. */
    dispose?: (() => void) | undefined;
  }
}

/** The data that tells its own type. */
interface DataOfType {
  bool: readonly boolean[];
  float32: Float32Array;
  float64: Float64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  string: readonly string[];
  uint8: Uint8Array | Uint8ClampedArray;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
}

type TypeOfData<Data> = Data extends DataOfType[keyof DataOfType]
  ? { [Type in keyof DataOfType]: Data extends DataOfType[Type] ? Type : never }[keyof DataOfType]
  : Tensor.Type;

export type TensorFactory = Omit<typeof TensorClass, "prototype">;

/** A class can extend it only because, by their defaults, both signatures give the same type. */
export interface TensorConstructor extends TensorFactory {
  readonly prototype: Tensor;
  new <Type extends Tensor.Type = Tensor.Type>(
    type: Type,
    data: GivenData,
    dims?: readonly number[],
  ): Tensor<Type>;
  new <Type extends Tensor.Type = Tensor.Type, Data extends GivenData = GivenData>(
    data: Data,
    dims?: readonly number[],
  ): Tensor<Type & TypeOfData<Data>>;
}

export type OnnxValue = Tensor;
export type NonTensorType = never;
export type OnnxValueDataLocation = Tensor.DataLocation;

/** A tensor's data outside the CPU. */
interface DeviceData<Type extends Tensor.Type> {
  download?(): Promise<ArrayOfType[Type]>;
  dispose?(): void;
}

export interface TensorFromGpuBufferOptions<Type extends Tensor.GpuBufferDataTypes>
  extends DeviceData<Type> {
  dataType?: Type;
  readonly dims: readonly number[];
}

export interface TensorFromMLTensorOptions<Type extends Tensor.MLTensorDataTypes>
  extends DeviceData<Type> {
  dataType?: Type;
  readonly dims: readonly number[];
}

export interface TensorFromTextureOptions<Type extends Tensor.TextureDataTypes>
  extends DeviceData<Type>,
    Required<OptionsDimensions>,
    OptionsFormat {}

interface Located<Type, Location> {
  readonly type: Type;
  readonly dims: readonly number[];
  readonly location: Location;
}

export type CpuPinnedConstructorParameters<
  Type extends Tensor.CpuPinnedDataTypes = Tensor.CpuPinnedDataTypes,
> = Located<Type, "cpu-pinned"> & { readonly data: ArrayOfType[Type] };

export type GpuBufferConstructorParameters<
  Type extends Tensor.GpuBufferDataTypes = Tensor.GpuBufferDataTypes,
> = Located<Type, "gpu-buffer"> & DeviceData<Type> & { readonly gpuBuffer: Tensor.GpuBufferType };

export type MLTensorConstructorParameters<
  Type extends Tensor.MLTensorDataTypes = Tensor.MLTensorDataTypes,
> = Located<Type, "ml-tensor"> & DeviceData<Type> & { readonly mlTensor: Tensor.MLTensorType };

export type TextureConstructorParameters<
  Type extends Tensor.TextureDataTypes = Tensor.TextureDataTypes,
> = Located<Type, "texture"> & DeviceData<Type> & { readonly texture: Tensor.TextureType };
