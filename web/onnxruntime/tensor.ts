import { type ArrayClass, arrayClasses, checkedType, typeNameOf } from "../base/arrays.ts";
import { brand } from "../base/brand.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, shapeText, tagOf } from "../base/messages.ts";
import { elementCount } from "../base/shape.ts";
import type { ArrayOfType } from "../base/tensor.ts";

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

  constructor(type: Type, data: Given, dims?: readonly number[]);
  constructor(data: Given, dims?: readonly number[]);
  constructor(...args: unknown[]) {
    const [type, data, given] = typeof args[0] === "string" ? args : [typeOf(args[0]), ...args];
    const array = arrayOf(type as string, data) as Arrays[Type];
    const dims = given ?? [array.length];
    if (!Array.isArray(dims) || !dims.every((size) => Number.isSafeInteger(size) && size >= 0)) {
      throw new FourlaneError("badShape", "dims must be an array of whole numbers, 0 or more");
    }
    if (elementCount(dims) !== array.length) {
      const message = `dims ${shapeText(dims)} take ${elementCount(dims)} elements, but the data has ${array.length}`;
      throw new FourlaneError("badShape", message);
    }
    this.type = type as Type;
    this.dims = dims;
    this.size = array.length;
    this.cpuData = array;
  }

  get data(): Arrays[Type] {
    if (this.cpuData === undefined) throw new FourlaneError("disposed", "the tensor is disposed");
    return this.cpuData;
  }

  get location(): "cpu" | "none" {
    return this.cpuData === undefined ? "none" : "cpu";
  }

  async getData(_releaseData?: boolean): Promise<Arrays[Type]> {
    return this.data;
  }

  /** Shares the data. */
  reshape(dims: readonly number[]): Tensor<Type> {
    return new Tensor(this.type, this.data, dims);
  }

  dispose(): void {
    this.cpuData = undefined;
  }
}

export declare namespace Tensor {
  type Type = keyof Arrays;
  type DataTypeMap = Arrays;
  type DataType = Arrays[Type];
}
