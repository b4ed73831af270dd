import type { DataArray } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import { type Feed, toFeed, typeOf } from "../base/feeds.ts";
import { described, tagOf } from "../base/messages.ts";
import type { DataType, Tensor, TensorLike } from "../base/tensor.ts";
import type { LoadedModel } from "../model/loaded_model.ts";
import type { Runtime } from "../wasm/runtime.ts";
import {
  type AxisOptions,
  CoreMethods,
  type LogSoftmaxGradOptions,
  type LossOptions,
  type QuantizedSoftmaxOptions,
  type SeluOptions,
  type SequencePoolGradOptions,
  type SequencePoolOptions,
  type SoftmaxGradOptions,
} from "./core_methods.ts";
import { writerTo } from "./out_option.ts";
import { Value } from "./value.ts";

export interface OutOption {
  /**
   * An array or a tensor to write the result into. It may be one of the inputs. If the call throws,
   * it is left unchanged.
   */
  out?: Extract<TensorLike, { data: unknown }> | ArrayBufferView | undefined;
}

type ArrayLossOptions = LossOptions<TensorLike> & OutOption;
type Results = Record<string, Tensor>;
type Method = (...args: unknown[]) => Value | Record<string, Value>;

/** The types of plain numbers. For other tensors, they have the type of the first. */
const indexTypes: Readonly<Record<string, DataType>> = {
  labels: "int64",
  offsets: "int32",
  maxIndex: "int32",
};
const tensorOptions = ["weights", "maxIndex"];

/** A model is kept for each recent kind of call, unless that would hold on to much memory. */
const modelsKept = 16;
const bytesKept = 1 << 24;

/** The options of a class's instance would not all be seen. */
function isPlainObject(value: unknown): boolean {
  return (
    tagOf(value) === "Object" &&
    Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null
  );
}

/**
 * The core operators, which you call directly on arrays. The floats of one call must all have the
 * same type: float32, float16 or bfloat16. If you give no `type`, a typed array's class decides it,
 * and plain numbers are float32.
 */
export class Operators {
  readonly #runtime: Runtime;
  readonly #models = new Map<string, LoadedModel>();

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    // So that `const { softmax } = engine.ops` works.
    for (const name of Object.getOwnPropertyNames(Operators.prototype)) {
      if (name !== "constructor")
        Reflect.set(this, name, Reflect.get(this as object, name).bind(this));
    }
  }

  /**
   * exp(x) divided by its sum along an axis. An element of -Infinity is masked: its result is 0.
   */
  softmax(x: TensorLike, options?: AxisOptions & OutOption): Tensor {
    return this.#call("softmax", { x }, options);
  }

  /** The logarithm of `softmax`. It stays accurate for elements far below the maximum. */
  logSoftmax(x: TensorLike, options?: AxisOptions & OutOption): Tensor {
    return this.#call("logSoftmax", { x }, options);
  }

  /** The gradient of `softmax` with respect to x, given the gradient `dy` of its result. */
  softmaxGrad(x: TensorLike, dy: TensorLike, options?: SoftmaxGradOptions & OutOption): Tensor {
    return this.#call("softmaxGrad", { x, dy }, options);
  }

  /** The gradient of `logSoftmax` with respect to x, given the gradient `dy` of its result. */
  logSoftmaxGrad(
    x: TensorLike,
    dy: TensorLike,
    options?: LogSoftmaxGradOptions & OutOption,
  ): Tensor {
    return this.#call("logSoftmaxGrad", { x, dy }, options);
  }

  /** `softmax` on quantized values, uint8 or int8. The result has the same type. */
  quantizedSoftmax(x: TensorLike, options: QuantizedSoftmaxOptions & OutOption): Tensor {
    return this.#call("quantizedSoftmax", { x }, options);
  }

  /** `logSoftmax` on quantized values, uint8 or int8. The result has the same type. */
  quantizedLogSoftmax(x: TensorLike, options: QuantizedSoftmaxOptions & OutOption): Tensor {
    return this.#call("quantizedLogSoftmax", { x }, options);
  }

  /** gamma * x where x is above 0, and gamma * alpha * (exp(x) - 1) elsewhere. */
  selu(x: TensorLike, options?: SeluOptions & OutOption): Tensor {
    return this.#call("selu", { x }, options);
  }

  /** The gradient of `selu` with respect to x, given the gradient `dy` of its result. */
  seluGrad(x: TensorLike, dy: TensorLike, options?: SeluOptions & OutOption): Tensor {
    return this.#call("seluGrad", { x, dy }, options);
  }

  /**
   * The cross-entropy loss of the logits x, of shape `[batch, classes, ...]`, for int32 or int64
   * labels of shape `[batch, ...]`. With `logProb`, it also returns the log-softmax of x.
   */
  softmaxCrossEntropy(
    x: TensorLike,
    labels: TensorLike,
    options: ArrayLossOptions & { logProb: true },
  ): { loss: Tensor; logProb: Tensor };
  softmaxCrossEntropy(
    x: TensorLike,
    labels: TensorLike,
    options?: ArrayLossOptions & { logProb?: false },
  ): Tensor;
  softmaxCrossEntropy(x: TensorLike, labels: TensorLike, options?: object): Tensor | Results {
    return this.#call("softmaxCrossEntropy", { x, labels }, options);
  }

  /**
   * The negative log-likelihood loss. It is like `softmaxCrossEntropy`, but x already holds
   * log-probabilities.
   */
  nllLoss(x: TensorLike, labels: TensorLike, options?: ArrayLossOptions): Tensor {
    return this.#call("nllLoss", { x, labels }, options);
  }

  /**
   * The gradient of `softmaxCrossEntropy` with respect to x, given the gradient `dLoss` of the
   * loss.
   */
  softmaxCrossEntropyGrad(
    x: TensorLike,
    labels: TensorLike,
    dLoss: TensorLike,
    options?: ArrayLossOptions,
  ): Tensor {
    return this.#call("softmaxCrossEntropyGrad", { x, labels, dLoss }, options);
  }

  /** The gradient of `nllLoss` with respect to x, given the gradient `dLoss` of the loss. */
  nllLossGrad(
    x: TensorLike,
    labels: TensorLike,
    dLoss: TensorLike,
    options?: ArrayLossOptions,
  ): Tensor {
    return this.#call("nllLossGrad", { x, labels, dLoss }, options);
  }

  /**
   * Pools each sequence of rows of x into one row. Sequence i starts at row `offsets[i]`, and ends
   * before row `offsets[i + 1]`. With `withIndex`, the mode "max" also returns the row that each
   * maximum came from.
   */
  sequencePool(
    x: TensorLike,
    offsets: TensorLike,
    options: SequencePoolOptions & OutOption & { withIndex: true },
  ): { y: Tensor; maxIndex: Tensor<"int32"> };
  sequencePool(
    x: TensorLike,
    offsets: TensorLike,
    options: SequencePoolOptions & OutOption & { withIndex?: false },
  ): Tensor;
  sequencePool(x: TensorLike, offsets: TensorLike, options: object): Tensor | Results {
    return this.#call("sequencePool", { x, offsets }, options);
  }

  /** The gradient of `sequencePool` with respect to x, given the gradient `dy` of its result. */
  sequencePoolGrad(
    dy: TensorLike,
    offsets: TensorLike,
    options: SequencePoolGradOptions<TensorLike> & OutOption,
  ): Tensor {
    return this.#call("sequencePoolGrad", { dy, offsets }, options);
  }

  /** Runs a model of the one graph method, so that both have one meaning and one set of checks. */
  #call<Result = Tensor>(
    method: keyof CoreMethods & string,
    positional: Record<string, unknown>,
    options: unknown = {},
  ): Result {
    if (!isPlainObject(options)) {
      const message = `the options must be a plain object, but are ${described(options)}`;
      throw new FourlaneError("badAttribute", message);
    }
    const { out, ...settings } = options as Record<string, unknown>;
    const tensors = { ...positional };
    let key: string = method;
    for (const [name, value] of Object.entries(settings)) {
      if (value === undefined || value === null) continue;
      if (tensorOptions.includes(name)) tensors[name] = value;
      else key += `,${name}=${typeof value}:${Object(value) === value ? "" : String(value)}`;
    }

    const feeds: Record<string, Feed & { type: DataType }> = {};
    let firstType: DataType | undefined;
    let bytes = 0;
    for (const [subject, tensor] of Object.entries(tensors)) {
      const plainType =
        indexTypes[subject] ?? firstType ?? (method.startsWith("quantized") ? "uint8" : "float32");
      const type = typeOf(tensor, subject, plainType);
      const { shape, data } = toFeed(tensor, { subject, type, shape: null });
      feeds[subject] = { type, shape, data: this.#runtime.holds(data) ? data.slice() : data };
      firstType ??= type;
      bytes += (data as DataArray).byteLength;
      key += `,${subject}:${type}`;
    }

    const takeResult = out === undefined || out === null ? undefined : writerTo(out, this.#runtime);
    const model =
      this.#models.get(key) ?? this.#build(method, feeds, Object.keys(positional), settings);
    this.#models.delete(key);
    try {
      const results = model.runWith(feeds, undefined, takeResult);
      return (results.result ?? results) as Result;
    } finally {
      this.#keep(key, model, bytes);
    }
  }

  #build(
    method: keyof CoreMethods,
    feeds: Record<string, { type: DataType }>,
    positional: string[],
    settings: Record<string, unknown>,
  ): LoadedModel {
    const graph = new CoreMethods(this.#runtime);
    try {
      const options = { ...settings };
      const values: Value[] = [];
      for (const [name, { type }] of Object.entries(feeds)) {
        // Some of them would run, but not their gradients, nor with the same checks.
        if (type === "float64") throw new FourlaneError("badType", `${name} must not be float64`);
        const input = graph.input(name, { type });
        if (positional.includes(name)) values.push(input);
        else options[name] = input;
      }
      const result = (graph[method] as Method)(...values, options);
      return graph.build(result instanceof Value ? { result } : result) as LoadedModel;
    } finally {
      graph.dispose();
    }
  }

  #keep(key: string, model: LoadedModel, bytes: number): void {
    if (bytes > bytesKept) model.dispose();
    else this.#models.set(key, model);
    for (const [oldest, unused] of this.#models) {
      if (this.#models.size <= modelsKept) break;
      unused.dispose();
      this.#models.delete(oldest);
    }
  }
}
