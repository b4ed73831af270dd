// Parameters, gradients, and the operators that only training needs.

import { FourlaneError } from "../base/errors.ts";
import { described, quoted } from "../base/messages.ts";
import { checkedShape } from "../base/shape.ts";
import type { TensorLike } from "../base/tensor.ts";
import { adapterBytes } from "../model/options.ts";
import { offerFiles } from "../wasm/files.ts";
import { type LoraOptions, targetsOf } from "./lora.ts";
import { settingsOf } from "./optimizer.ts";
import { float, known, oneOf, required } from "./options.ts";
import { RecurrentMethods } from "./recurrent.ts";
import { GraphTrainer, type Trainer, type TrainerOptions } from "./trainer.ts";
import { Value } from "./value.ts";

/** In the order of Initialization::Kind. */
const initializations = ["lecun", "glorot", "he", "normal", "zeros", "ones"] as const;

/**
 * The shape of a parameter, and how to fill it at the start. To count its inputs and outputs, a
 * matrix is read as `[inputs, outputs]`, and a tensor with more axes as a convolution's
 * `[outputs, inputs, kernel sizes...]`.
 */
export interface ParameterOptions {
  shape: readonly number[];
  /**
   * "zeros" and "ones" fill it with that number. The others draw from a normal distribution, whose
   * variance is 1 / inputs for "lecun", 2 / (inputs + outputs) for "glorot", 2 / inputs for "he",
   * and the square of `deviation` for "normal".
   */
  init: (typeof initializations)[number];
  /** The seed of the random numbers. By default it is derived from the parameter's name. */
  seed?: number | undefined;
  /** The standard deviation for "normal". The default is 1. */
  deviation?: number | undefined;
}

/** Options for the losses that compare each element with a target. */
export interface ElementLossOptions {
  /** How the losses of all elements are combined. The default is "mean". */
  reduction?: "mean" | "sum" | "none" | undefined;
}

function checkedSeed(seed: number | undefined): number | undefined {
  if (seed === undefined || (Number.isSafeInteger(seed) && seed >= 0)) return seed;
  const message = `seed must be a whole number from 0 up, but is ${described(seed)}`;
  throw new FourlaneError("badAttribute", message);
}

export class TrainingMethods extends RecurrentMethods {
  #dropouts = 0;

  /**
   * The names of the parameters, in the order of their first use. In a graph from an ONNX file,
   * they are the float32 initializers, except for scalars and for settings such as batch statistics
   * and scales. After `lora`, they are the adapters and any that you declare later.
   */
  get parameters(): string[] {
    const names: string[] = [];
    this.runtime.check(this.runtime.full.listParameters(this.address, names));
    return names;
  }

  /**
   * Declares a float32 weight that a trainer can train. `start` is either its first value, or its
   * shape and how to fill it.
   */
  parameter(name: string, start: ParameterOptions | TensorLike): Value {
    if (typeof name !== "string") {
      throw new FourlaneError("badInput", `a parameter needs a name, but got ${described(name)}`);
    }
    const { runtime } = this;
    const subject = `parameter ${quoted(name)}`;
    const { shape: sizes, data, init: given } = Object(start);
    if (given === undefined && (sizes === undefined || data !== undefined)) {
      this.postTensor(start, subject, "float32");
      return this.valueAt(runtime.full.addParameter(this.address, name, -1, 0, -1, 1));
    }
    const { shape, init, seed, deviation } = known(
      start as ParameterOptions,
      "shape init seed deviation",
    );
    const kind = required(oneOf(init, "init", initializations), "init or data");
    if (deviation !== undefined && kind !== "normal") {
      throw new FourlaneError("badAttribute", 'a deviation needs init: "normal"');
    }
    const numbers = [checkedSeed(seed) ?? -1, float(deviation, "deviation") ?? 1] as const;
    const rank = runtime.post(checkedShape(shape, subject));
    const how = initializations.indexOf(kind);
    return this.valueAt(
      runtime.checkWithRoom(() =>
        runtime.full.addParameter(this.address, name, how, rank, ...numbers),
      ),
    );
  }

  /**
   * Adds a low-rank adapter to each product with a constant matrix, and returns the two parameters of
   * each. They replace the parameters so far. Every value of the graph sees the adapters, even one
   * that you took earlier. New adapters change no result until they are trained.
   */
  lora(options?: LoraOptions): Value[] {
    const { rank, alpha, targets, seed, adapter } = known(
      options,
      "rank alpha targets seed adapter",
    );
    if (rank !== undefined && !(Number.isInteger(rank) && rank > 0 && rank <= 65536)) {
      const message = `rank must be a whole number from 1 to 65536, but is ${described(rank)}`;
      throw new FourlaneError("badAttribute", message);
    }
    const { runtime } = this;
    const settings = {
      ...targetsOf(targets),
      rank,
      alpha: float(alpha, "alpha"),
      seed: checkedSeed(seed),
      adapter: adapter === undefined ? adapter : offerFiles(runtime, adapterBytes(adapter)),
    };
    const factors: number[] = [];
    runtime.checkWithRoom(() => runtime.full.addLora(this.address, settings, factors));
    return factors.map((id) => this.valueAt(id));
  }

  /**
   * Adds the gradient of y with respect to each of `xs` to the graph, and returns those values.
   * `dy` is the gradient of y itself: it has the shape of y, and is all ones by default. If y does
   * not depend on an x, that gradient is zeros.
   */
  gradients(y: Value, xs: readonly Value[], options?: { dy?: Value | undefined }): Value[] {
    if (!Array.isArray(xs)) {
      throw new FourlaneError("badInput", `xs must be an array of values, but is ${described(xs)}`);
    }
    const { dy } = known(options, "dy");
    const result = Value.idIn(this, y, "y");
    const seed = dy === undefined ? 0 : Value.idIn(this, dy, "dy");
    const ids = Array.from(xs, (x, i) => Value.idIn(this, x, `x ${i}`));
    const { runtime } = this;
    const first = runtime.check(
      runtime.full.addGradients(this.address, result, runtime.post(ids), seed),
    );
    return ids.map((_, i) => this.valueAt(first + i));
  }

  /**
   * Creates a trainer. It trains copies of the parameters, so the graph keeps its initial weights.
   */
  trainer(options: TrainerOptions): Trainer {
    const given = known(options, "loss optimizer parameters maxGradientNorm");
    const loss = Value.idIn(this, given.loss, "the loss");
    const settings = settingsOf(given.optimizer, given.maxGradientNorm);
    const { parameters } = given;
    if (parameters !== undefined && !(Array.isArray(parameters) && parameters.length > 0)) {
      throw new FourlaneError(
        "badInput",
        "parameters must be an array of one or more names or values",
      );
    }
    const ids = Array.from(parameters ?? [], (each, i) =>
      Value.idIn(this, typeof each === "string" ? this.value(each) : each, `parameter ${i}`),
    );
    const { runtime } = this;
    const address = runtime.checkWithRoom(() =>
      runtime.full.createTrainer(this.address, loss, runtime.post(ids), settings),
    );
    return new GraphTrainer(runtime, address, this, given.loss as Value);
  }

  /** x as it is, but no gradient passes back through it. */
  stopGradient(x: Value): Value {
    return this.op("ai.fourlane.StopGradient", [x]);
  }

  /**
   * During a trainer's `step`, sets each element to 0 with the probability `ratio`, which is 0.5 by
   * default, and scales up the rest to compensate. Anywhere else, it returns x unchanged. The seed
   * and the number of the step decide which elements are dropped.
   */
  dropout(x: Value, options?: { ratio?: number | undefined; seed?: number | undefined }): Value {
    const { ratio = 0.5, seed } = known(options, "ratio seed");
    return this.op("ai.fourlane.Dropout", [x], {
      ratio: float(ratio, "ratio"),
      // Layers that share a seed must not share their masks.
      seed: BigInt.asIntN(64, (BigInt(checkedSeed(seed) ?? 0) << 16n) + BigInt(this.#dropouts++)),
    });
  }

  /**
   * The mean of the squares of x - targets. Both must have the same shape, because nothing is
   * broadcast.
   */
  meanSquaredError(x: Value, targets: Value, options?: ElementLossOptions): Value {
    return this.#elementLoss("MeanSquaredError", x, targets, options);
  }

  /**
   * The binary cross-entropy of sigmoid(logits). The targets run from 0 to 1, and have the shape of
   * the logits.
   */
  sigmoidCrossEntropy(logits: Value, targets: Value, options?: ElementLossOptions): Value {
    return this.#elementLoss("SigmoidCrossEntropy", logits, targets, options);
  }

  /**
   * The binary cross-entropy of probabilities, which are kept at least 1e-12 away from 0 and 1. If
   * you have logits, use `sigmoidCrossEntropy` instead: a sigmoid that has rounded to 1 passes no
   * gradient.
   */
  binaryCrossEntropy(probabilities: Value, targets: Value, options?: ElementLossOptions): Value {
    return this.#elementLoss("BinaryCrossEntropy", probabilities, targets, options);
  }

  #elementLoss(
    name: string,
    x: Value,
    targets: Value,
    options: ElementLossOptions | undefined,
  ): Value {
    const reduction = oneOf(known(options, "reduction").reduction, "reduction", [
      "mean",
      "sum",
      "none",
    ]);
    return this.op(`ai.fourlane.${name}`, [x, targets], { reduction });
  }
}
