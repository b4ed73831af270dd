import {
  type ArrayClass,
  arrayClasses,
  checkedType,
  type NumberType,
  typeNameOf,
} from "../base/arrays.ts";
import { brand } from "../base/brand.ts";
import { FourlaneError } from "../base/errors.ts";
import type { HostType } from "../base/host.ts";
import { described, shapeText, tagOf } from "../base/messages.ts";
import { elementCount } from "../base/shape.ts";
import type { ArrayOfType, ElementType } from "../base/tensor.ts";
import type {
  TensorFromUrlOptions,
  TensorToDataUrlOptions,
  TensorToImageDataOptions,
} from "./image_options.ts";
import { dataUrlOf, elementsOfImage, imageDataOf } from "./images.ts";
import type {
  Tensor as Public,
  TensorFromMLTensorOptions,
  TensorFromTextureOptions,
  TypedTensor,
} from "./tensor_types.ts";

export type GivenData =
  | ArrayOfType[ElementType]
  | Uint8ClampedArray
  | ArrayBufferView
  | readonly (number | bigint | boolean | string)[];

function refuse(message: string): never {
  throw new FourlaneError("badType", message);
}

/** As in onnxruntime, float16 has numbers where the host has an array for them, and else bits. */
function classOf(type: NumberType): ArrayClass & { from(list: unknown[], map?: unknown): unknown } {
  const { Float16Array } = globalThis as { Float16Array?: ArrayClass };
  const special = type === "float16" ? Float16Array : isPacked(type) && Uint8Array;
  return (special || arrayClasses[type]) as ReturnType<typeof classOf>;
}

/** As in onnxruntime, two integers of 4 bits share a byte, the first in its low bits. */
export const isPacked = (type: string): boolean => type.endsWith("int4");

function typeOf(data: unknown): string {
  if (!Array.isArray(data)) return typeNameOf(data);
  if (typeof data[0] === "string") return "string";
  return typeof data[0] === "boolean" ? "bool" : refuse("a tensor of plain numbers needs a type");
}

function arrayOf(name: string, data: unknown): unknown {
  if (name === "string") return Array.isArray(data) ? data : refuse("strings must be in an array");
  const type = checkedType(name, "a tensor");
  const Class = classOf(type);
  const holdsBits = isPacked(type) || (type.includes("float") && Class.name.startsWith("Uint"));
  if (Array.isArray(data) && !holdsBits) {
    try {
      return Class.from(data, type.endsWith("int64") ? BigInt : undefined);
    } catch (cause) {
      throw new FourlaneError("badType", `the array has a value that is no ${type}`, { cause });
    }
  }
  const tag = tagOf(data);
  if (tag === Class.name) return data;
  if (tag === arrayClasses[type].name || (tag === "Uint8ClampedArray" && type === "uint8")) {
    const { buffer, byteOffset, length } = data as Uint8Array;
    return new Class(buffer, byteOffset, length);
  }
  return refuse(
    `the data of a tensor of ${type} must be a ${Class.name}, but is ${described(data)}`,
  );
}

function sizeOf(dims: unknown): number {
  if (Array.isArray(dims) && dims.every((size) => Number.isSafeInteger(size) && size >= 0))
    return elementCount(dims);
  throw new FourlaneError("badShape", "dims must be an array of whole numbers, 0 or more");
}

function lacksProvider(name: string): never {
  throw new FourlaneError("unsupported", `Fourlane has no ${name} tensors`);
}

/** The accessors of the prototype's `data`. */
let dataProperty: PropertyDescriptor;

/** Programs know it by the types of tensor_types.ts. */
export class Tensor<Type extends ElementType = ElementType> {
  static {
    brand(Tensor, "tensor");
    dataProperty = {
      ...Object.getOwnPropertyDescriptor(Tensor.prototype, "data"),
      enumerable: true,
    };
  }

  readonly type: Type;
  dims: readonly number[];
  readonly size: number;
  /** @internal Not a `#` field, which a proxy would hide. transformers.js sets it by this name. */
  private cpuData: ArrayOfType[Type] | undefined;
  /** @internal */
  declare private gpu: (Public.GpuBufferOptions<Type> & { buffer: GPUBuffer }) | undefined;

  constructor(type: Type, data: GivenData, dims?: readonly number[]);
  constructor(data: GivenData, dims?: readonly number[]);
  constructor(...args: unknown[]) {
    const [type, data, given] = typeof args[0] === "string" ? args : [typeOf(args[0]), ...args];
    const array = arrayOf(type as string, data) as ArrayOfType[Type];
    const perPlace = isPacked(type as string) ? 2 : 1;
    const dims = (given ?? [perPlace * array.length]) as number[];
    const size = sizeOf(dims);
    const length = Math.ceil(size / perPlace);
    if (length !== array.length) {
      const message = `dims ${shapeText(dims)} take ${length} ${length === size ? "elements" : "bytes"}, but the data has ${array.length}`;
      throw new FourlaneError("badShape", message);
    }
    this.type = type as Type;
    this.dims = dims;
    this.size = size;
    this.data = array;
  }

  /** The buffer stays the caller's. To be fed, it needs the usages STORAGE and COPY_SRC. */
  static fromGpuBuffer<Type extends ElementType = "float32">(
    buffer: HostType<"GPUBuffer", object>,
    options: Public.GpuBufferOptions<Type>,
  ): TypedTensor<Type> {
    const { dataType = "float32", dims } = Object(options);
    return Object.assign(Object.create(Tensor.prototype), {
      type: checkedType(dataType, "a tensor"),
      dims,
      size: sizeOf(dims),
      gpu: { ...options, buffer },
    });
  }

  /** A string is a URL. An element is `(pixel + norm.bias) / norm.mean`, by default from 0 to 1. */
  static async fromImage(
    image: string | HostType<"HTMLImageElement"> | HostType<"ImageBitmap"> | HostType<"ImageData">,
    options?: TensorFromUrlOptions,
  ): Promise<TypedTensor<"float32"> | TypedTensor<"uint8">> {
    return new Tensor<"float32">(...(await elementsOfImage(image, options)));
  }

  /** Gives a tensor whose `location` is "cpu". */
  static fromPinnedBuffer<Type extends Public.CpuPinnedDataTypes>(
    type: Type,
    data: ArrayOfType[Type],
    dims?: readonly number[],
  ): TypedTensor<Type> {
    return new Tensor(type, data, dims);
  }

  /** Always throws `unsupported`. */
  static fromTexture<Type extends Public.TextureDataTypes = "float32">(
    _texture: Public.TextureType,
    _options: TensorFromTextureOptions<Type>,
  ): TypedTensor<"float32"> {
    return lacksProvider("WebGL");
  }

  /** Always throws `unsupported`. */
  static fromMLTensor<Type extends Public.MLTensorDataTypes>(
    _tensor: Public.MLTensorType,
    _options: TensorFromMLTensorOptions<Type>,
  ): TypedTensor<Type> {
    return lacksProvider("WebNN");
  }

  get data(): ArrayOfType[Type] {
    return this.cpuData ?? this.lacks("on the GPU. Await its getData() first");
  }

  /**
   * transformers.js 2 copies a tensor with `Object.assign`, so `data` is an own property. It is one
   * only while the tensor has data, since a copy of any other tensor would throw.
   */
  set data(data: ArrayOfType[Type]) {
    this.cpuData = data;
    Object.defineProperty(this, "data", dataProperty);
  }

  get gpuBuffer(): Public.GpuBufferType {
    return this.gpu?.buffer ?? this.lacks("on the CPU");
  }

  /** Always throws `unsupported`. */
  get texture(): Public.TextureType {
    return lacksProvider("WebGL");
  }

  /** Always throws `unsupported`. */
  get mlTensor(): Public.MLTensorType {
    return lacksProvider("WebNN");
  }

  get location(): Public.DataLocation {
    return this.cpuData ? "cpu" : this.gpu ? "gpu-buffer" : "none";
  }

  /** @internal */
  private lacks(elsewhere: string): never {
    if (this.location === "none") throw new FourlaneError("disposed", "the tensor is disposed");
    throw new FourlaneError("badInput", `the tensor is ${elsewhere}`);
  }

  /** Brings a tensor from the GPU to the CPU. `releaseData` then frees its buffer. */
  async getData(releaseData?: boolean): Promise<ArrayOfType[Type]> {
    if (this.gpu && !this.cpuData) {
      const data = await (this.gpu.download?.() ?? this.lacks("on the GPU, and has no download"));
      // It may have been disposed meanwhile.
      if (this.gpu) this.data = new Tensor(this.type, data, this.dims).data;
    }
    const { data } = this;
    if (releaseData) {
      this.dispose();
      this.data = data;
    }
    return data;
  }

  /** The first image of the batch. A pixel is `(element - norm.bias) * norm.mean`. */
  toImageData(options?: TensorToImageDataOptions): HostType<"ImageData"> {
    return imageDataOf(this, options);
  }

  /** The same image as a PNG. It needs a document. */
  toDataURL(options?: TensorToDataUrlOptions): string {
    return dataUrlOf(this.toImageData(options));
  }

  /** Shares the data. */
  reshape(dims: readonly number[]): TypedTensor<Type> {
    return new Tensor(this.type, this.data, dims);
  }

  /** @internal `data` would repeat `cpuData`. */
  toJSON(): object {
    return { ...this, data: undefined };
  }

  dispose(): void {
    this.gpu?.dispose?.();
    this.cpuData = this.gpu = undefined;
    Reflect.deleteProperty(this, "data");
  }
}
