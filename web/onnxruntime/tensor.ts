import { type ArrayClass, arrayClasses, checkedType, typeNameOf } from "../base/arrays.ts";
import { brand } from "../base/brand.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, shapeText, tagOf } from "../base/messages.ts";
import { elementCount } from "../base/shape.ts";
import type { ArrayOfType } from "../base/tensor.ts";
import type { WebGpuType } from "../model/device_model.ts";

type Arrays = ArrayOfType & { string: string[] };
type Given =
  | Tensor.DataType
  | Uint8ClampedArray
  | ArrayBufferView
  | readonly (number | bigint | boolean | string)[];

function refuse(message: string): never {
  throw new FourlaneError("badType", message);
}

/** As in onnxruntime, float16 has numbers where the host has an array for them, and else bits. */
function classOf(
  type: keyof ArrayOfType,
): ArrayClass & { from(list: unknown[], map?: unknown): unknown } {
  const { Float16Array } = globalThis as { Float16Array?: ArrayClass };
  return ((type === "float16" && Float16Array) || arrayClasses[type]) as ReturnType<typeof classOf>;
}

function typeOf(data: unknown): string {
  if (!Array.isArray(data)) return typeNameOf(data);
  if (typeof data[0] === "string") return "string";
  return typeof data[0] === "boolean" ? "bool" : refuse("a tensor of plain numbers needs a type");
}

function arrayOf(name: string, data: unknown): unknown {
  if (name === "string") return Array.isArray(data) ? data : refuse("strings must be in an array");
  const type = checkedType(name, "a tensor");
  const Class = classOf(type);
  const holdsBits = type.endsWith("float16") && Class.name === "Uint16Array";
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

/** onnxruntime's tensor. Fourlane's own `run` takes it too. */
export class Tensor<Type extends Tensor.Type = Tensor.Type> {
  static {
    brand(Tensor, "tensor");
  }

  readonly type: Type;
  dims: readonly number[];
  readonly size: number;
  /** Not a `#` field, which a proxy would hide. transformers.js sets it by this name. */
  private cpuData: Arrays[Type] | undefined;
  declare private gpu: (Tensor.GpuBufferOptions<Type> & { buffer: GPUBuffer }) | undefined;

  constructor(type: Type, data: Given, dims?: readonly number[]);
  constructor(data: Given, dims?: readonly number[]);
  constructor(...args: unknown[]) {
    const [type, data, given] = typeof args[0] === "string" ? args : [typeOf(args[0]), ...args];
    const array = arrayOf(type as string, data) as Arrays[Type];
    const dims = (given ?? [array.length]) as number[];
    if (sizeOf(dims) !== array.length) {
      const message = `dims ${shapeText(dims)} take ${elementCount(dims)} elements, but the data has ${array.length}`;
      throw new FourlaneError("badShape", message);
    }
    this.type = type as Type;
    this.dims = dims;
    this.size = array.length;
    this.cpuData = array;
  }

  /** The buffer stays the caller's. To be fed, it needs the usages STORAGE and COPY_SRC. */
  static fromGpuBuffer<Type extends Tensor.Type = "float32">(
    buffer: WebGpuType<"GPUBuffer">,
    options: Tensor.GpuBufferOptions<Type>,
  ): Tensor<Type> {
    const { dataType = "float32", dims } = Object(options);
    return Object.assign(Object.create(Tensor.prototype), {
      type: checkedType(dataType, "a tensor"),
      dims,
      size: sizeOf(dims),
      gpu: { ...options, buffer },
    });
  }

  get data(): Arrays[Type] {
    return this.cpuData ?? this.lacks("on the GPU. Await its getData() first");
  }

  get gpuBuffer(): WebGpuType<"GPUBuffer"> {
    return this.gpu?.buffer ?? this.lacks("on the CPU");
  }

  get location(): Tensor.DataLocation {
    return this.cpuData ? "cpu" : this.gpu ? "gpu-buffer" : "none";
  }

  private lacks(elsewhere: string): never {
    if (this.location === "none") throw new FourlaneError("disposed", "the tensor is disposed");
    throw new FourlaneError("badInput", `the tensor is ${elsewhere}`);
  }

  /** Brings a tensor from the GPU to the CPU. `releaseData` then frees its buffer. */
  async getData(releaseData?: boolean): Promise<Arrays[Type]> {
    if (this.gpu && !this.cpuData) {
      const data = await (this.gpu.download?.() ?? this.lacks("on the GPU, and has no download"));
      // It may have been disposed meanwhile.
      if (this.gpu) this.cpuData = new Tensor(this.type, data, this.dims).data;
    }
    const { data } = this;
    if (releaseData) {
      this.dispose();
      this.cpuData = data;
    }
    return data;
  }

  /** Shares the data. */
  reshape(dims: readonly number[]): Tensor<Type> {
    return new Tensor(this.type, this.data, dims);
  }

  dispose(): void {
    this.gpu?.dispose?.();
    this.cpuData = this.gpu = undefined;
  }
}

export declare namespace Tensor {
  type Type = keyof Arrays;
  type DataTypeMap = Arrays;
  type DataType = Arrays[Type];
  type DataLocation = "cpu" | "gpu-buffer" | "none";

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
