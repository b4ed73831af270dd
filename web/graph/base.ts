import { checkedType, copyInto, typeNumbers } from "../base/arrays.ts";
import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { toFeed, typeOf } from "../base/feeds.ts";
import { described, quoted, tagOf } from "../base/messages.ts";
import { checkedShape } from "../base/shape.ts";
import type {
  DataType,
  Elements,
  ElementType,
  NarrowType,
  TensorInfo,
  TensorLike,
} from "../base/tensor.ts";
import type { Strings } from "../base/values.ts";
import { LoadedModel } from "../model/loaded_model.ts";
import type { Model } from "../model/model.ts";
import type { Address, ModelFiles, Port } from "../wasm/exports.ts";
import { collectFile } from "../wasm/files.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { type AttributeValue, toAttribute } from "./attributes.ts";
import { type Descriptor, fromDescriptor, nearestIn } from "./constants.ts";
import { integer, known, type OperatorOptions, type OptionsOrIndex } from "./options.ts";
import { namedOutputs, Value } from "./value.ts";

const stringTypeNumber = 8;

/** The methods that all others are written in. */
export class GraphBase implements Resource {
  /** @internal */
  protected readonly runtime: Runtime;
  #address: Address;

  /** @internal */
  constructor(runtime: Runtime, files?: ModelFiles) {
    this.runtime = runtime;
    this.#address = runtime.checkWithRoom(() =>
      files ? runtime.full.loadGraph(files) : runtime.full.createGraph(),
    );
    runtime.watch(this, "freeGraph", this.#address);
  }

  /**
   * Declares an input, which is float32 by default. In its shape, a string or null is a free
   * dimension, whose size you choose in each run. If you give no shape, the input accepts any.
   */
  input(
    name: string,
    declaration?: { type?: ElementType; dataType?: ElementType; shape?: TensorInfo["shape"] },
  ): Value {
    if (typeof name !== "string" || name === "") {
      throw new FourlaneError("badInput", `an input needs a name, but got ${described(name)}`);
    }
    const subject = `input ${quoted(name)}`;
    const { type, dataType, shape = null } = known(declaration, "type shape dataType");
    const number = this.typeNumber(type ?? dataType ?? "float32", subject);
    const isFree = (size: unknown): size is string | null =>
      size === null || typeof size === "string";
    let sizes = shape;
    if (shape !== null) {
      const ones = Array.isArray(shape) ? shape.map((size) => (isFree(size) ? 1 : size)) : shape;
      sizes = checkedShape(ones, subject).map((size, axis) =>
        isFree(shape[axis]) ? shape[axis] : size,
      );
    }
    return this.valueAt(this.runtime.full.addInput(this.address, name, number, sizes));
  }

  /**
   * Copies a tensor into the graph. Plain numbers become float32, unless you give a `type`. Strings
   * need one. It also takes WebNN's two forms: a descriptor with the elements or their bytes, or a
   * type with a number, which is brought into the type's range.
   */
  constant(descriptor: Descriptor, buffer: ArrayBufferLike | ArrayBufferView): Value;
  constant(type: ElementType, value: number | bigint): Value;
  constant(
    tensor:
      | TensorLike
      | { type: NarrowType; shape?: readonly number[]; data: Elements }
      | { type: "string"; shape?: readonly number[]; data: Strings },
  ): Value;
  constant(first: unknown, second?: unknown): Value {
    let tensor = first;
    if (typeof first === "string") {
      const type = checkedType(first, "the constant");
      tensor = { type, shape: [], data: nearestIn(type, second) };
    } else if (second !== undefined && tagOf(first) === "Object" && !("data" in Object(first))) {
      tensor = fromDescriptor(first as Descriptor, second);
    }
    this.postTensor(tensor, "the constant");
    return this.valueAt(this.runtime.full.addConstant(this.address));
  }

  /**
   * Adds any ONNX operator that Fourlane supports, as the latest opset defines it. Pass null to
   * skip an optional input. For an operator with several outputs, give their number as `outputs`,
   * and you get an array.
   */
  op(
    opType: string,
    inputs: readonly (Value | null | undefined)[],
    attributes?: Readonly<Record<string, AttributeValue>>,
    options?: OperatorOptions & { outputs?: undefined },
  ): Value;
  op(
    opType: string,
    inputs: readonly (Value | null | undefined)[],
    attributes: Readonly<Record<string, AttributeValue>> | undefined,
    options: OperatorOptions & { outputs: number },
  ): Value[];
  op(
    opType: string,
    inputs: readonly (Value | null | undefined)[],
    attributes: Readonly<Record<string, AttributeValue>> = {},
    options?: OperatorOptions & { outputs?: number | undefined },
  ): Value | Value[] {
    if (typeof opType !== "string" || !Array.isArray(inputs) || tagOf(attributes) !== "Object") {
      const message =
        "op takes an operator's name, an array of values, and an object of attributes";
      throw new FourlaneError("badInput", message);
    }
    const outputs = integer(known(options, "outputs").outputs, "outputs");
    const ids = Array.from(inputs, (value, i) =>
      value === null || value === undefined
        ? 0
        : Value.idIn(this, value, `input ${i} of ${quoted(opType)}`),
    );
    const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
    const list = given.map(([name, value]) => toAttribute(name, value));
    const tensors = given.filter((_, i) => list[i]?.kind === "t");
    if (tensors.length > 1)
      throw new FourlaneError("badAttribute", "no operator takes two tensors as attributes");
    for (const [name, tensor] of tensors) this.postTensor(tensor, `attribute ${quoted(name)}`);

    const runtime = this.runtime;
    const count = Math.max(0, Math.min(Number(outputs ?? 1), 2 ** 31));
    const label = typeof options?.label === "string" ? options.label : "";
    const first = runtime.check(
      runtime.full.addOp(this.address, opType, runtime.post(ids), list, count, label),
    );
    if (outputs === undefined) return this.valueAt(first);
    return Array.from({ length: count }, (_, i) => this.valueAt(first + i));
  }

  /**
   * Compiles a model that computes these outputs, by default those of the ONNX file that the graph
   * was loaded from. Its inputs are those that the outputs need. You can go on using the graph, and
   * the model still works after the graph is disposed.
   */
  build(outputs?: Readonly<Record<string, Value>>): Model {
    const { names, ids } = namedOutputs(this, outputs);
    const runtime = this.runtime;
    runtime.post(ids);
    return new LoadedModel(
      runtime,
      runtime.checkWithRoom(() => runtime.full.buildModel(this.address, names)),
    );
  }

  /** Returns the model that `build` would give, as the bytes of an ONNX file. */
  toOnnx(outputs?: Readonly<Record<string, Value>>): Uint8Array<ArrayBuffer> {
    const { names, ids } = namedOutputs(this, outputs);
    const runtime = this.runtime;
    runtime.post(ids);
    return collectFile(runtime, (pieces) => runtime.full.writeGraph(this.address, names, pieces));
  }

  /**
   * Finds a value by its name: an input, a parameter, or any value of the ONNX file that the graph
   * was loaded from.
   */
  value(name: string): Value {
    if (typeof name !== "string")
      throw new FourlaneError("badInput", `value takes a name, but got ${described(name)}`);
    return this.valueAt(this.runtime.full.findValue(this.address, name));
  }

  /** Frees the graph at once. Otherwise it is freed when it is garbage collected. */
  dispose(): void {
    if (this.#address === 0) return;
    this.runtime.release(this, "freeGraph", this.#address);
    this.#address = 0;
  }

  /** The same as `dispose`, for `using`. */
  [disposeKey](): void {
    this.dispose();
  }

  /** @internal As `op`, for a method that passes its options on so that the node has their label. */
  protected node(
    opType: string,
    inputs: readonly (Value | null | undefined)[],
    options: OptionsOrIndex | undefined,
    attributes?: Readonly<Record<string, AttributeValue>>,
  ): Value {
    return this.op(opType, inputs, attributes, { label: (options as OperatorOptions)?.label });
  }

  /** @internal Returns `value`, so that its type and shape can be read. */
  protected checked(value: Value, subject = "the input"): Value {
    Value.idIn(this, value, subject);
    return value;
  }

  /** @internal */
  protected typeNumber(type: unknown, subject: string): number {
    return type === "string" ? stringTypeNumber : typeNumbers[checkedType(type, subject)];
  }

  /** @internal */
  protected scalar(value: number | bigint | undefined, type: DataType): Value | undefined {
    return value === undefined ? undefined : this.constant({ type, shape: [], data: value });
  }

  /** @internal */
  protected list(values: readonly (number | bigint)[]): Value {
    return this.constant({ type: "int64", data: values });
  }

  /** @internal */
  protected rankOf(value: Value): number {
    const { shape } = this.checked(value);
    if (shape !== null) return shape.length;
    throw new FourlaneError("badShape", "this needs an input whose rank is known");
  }

  /** @internal The size of an axis, as a list of one. */
  protected sizeOf(value: Value, axis: number): Value {
    return this.op("Gather", [this.op("Shape", [value]), this.list([axis])]);
  }

  /** @internal */
  protected get address(): Address {
    if (this.#address === 0) throw new FourlaneError("disposed", "the graph is disposed");
    return this.#address;
  }

  /** @internal `result` is that of a call which gives a value. */
  protected valueAt(result: number): Value {
    const id = this.runtime.check(result);
    const found: Port[] = [];
    this.runtime.check(this.runtime.full.describeValue(this.#address, id, found));
    return new Value(this, id, found[0] as Port);
  }

  /** @internal */
  protected postTensor(tensor: unknown, subject: string, required?: DataType): void {
    const runtime = this.runtime;
    const isString = Object(tensor).type === "string";
    const type = required ?? (isString ? "string" : typeOf(tensor, subject, "float32"));
    const { shape, data } = toFeed(tensor, { subject, type, shape: null });
    if (type === "string" || Array.isArray(data)) {
      runtime.checkWithRoom(() =>
        runtime.full.newStrings(this.address, runtime.post(shape), data as string[]),
      );
      return;
    }
    const kept = runtime.holds(data) ? data.slice() : data;
    const address = runtime.checkWithRoom(() =>
      runtime.full.newTensor(this.address, typeNumbers[type], runtime.post(shape)),
    );
    if (kept.length > 0) copyInto(runtime.view(type, address, kept.length), kept);
  }
}
