// Parameters, gradients, and the operators that only training needs.

import { FourlaneError } from "../base/errors.ts";
import { described, quoted } from "../base/messages.ts";
import { checkedShape } from "../base/shape.ts";
import type { TensorLike } from "../base/tensor.ts";
import { AxisMethods } from "./axes.ts";
import { settingsOf } from "./optimizer.ts";
import { known, oneOf, real, required } from "./options.ts";
import { GraphTrainer, type Trainer, type TrainerOptions } from "./trainer.ts";
import { Value } from "./value.ts";

/** In the order of Initialization::Kind. */
const initializations = ["lecun", "glorot", "he", "normal", "zeros", "ones"] as const;

/**
 * A matrix counts as [inputs, outputs], and a tensor of more axes as a convolution's
 * [outputs, inputs, kernel sizes...].
 */
export interface ParameterOptions {
  shape: readonly number[];
  /**
   * The first four are normal, with a variance of 1 / inputs, 2 / (inputs + outputs), 2 / inputs,
   * and the square of `deviation`.
   */
  init: (typeof initializations)[number];
  /** The default comes from the parameter's name. */
  seed?: number | undefined;
  /** For "normal". The default is 1. */
  deviation?: number | undefined;
}

export interface ElementLossOptions {
  /** Over all elements. The default is "mean". */
  reduction?: "mean" | "sum" | "none" | undefined;
}

function checkedSeed(seed: number | undefined): number | undefined {
  if (seed === undefined || (Number.isSafeInteger(seed) && seed >= 0)) return seed;
  const message = `seed must be a whole number from 0 up, but is ${described(seed)}`;
  throw new FourlaneError("badAttribute", message);
}

export class TrainingMethods extends AxisMethods {
  #dropouts = 0;

  /**
   * The names of the parameters, in the order of their first use. Those of a file are its float32
   * initializers, but for scalars and for settings such as batch statistics and scales.
   */
  get parameters(): string[] {
    const names: string[] = [];
    this.runtime.check(this.runtime.wasm.listParameters(this.address, names));
    return names;
  }

  /** A float32 constant that a trainer can change its own copy of. */
  parameter(name: string, start: ParameterOptions | TensorLike): Value {
    if (typeof name !== "string") {
      throw new FourlaneError("badInput", `a parameter needs a name, but got ${described(name)}`);
    }
    const { runtime } = this;
    const subject = `parameter ${quoted(name)}`;
    const { shape: sizes, data, init: given } = Object(start);
    if (given === undefined && (sizes === undefined || data !== undefined)) {
      this.postTensor(start, subject, "float32");
      return this.valueAt(runtime.wasm.addParameter(this.address, name, -1, 0, -1, 1));
    }
    const { shape, init, seed, deviation } = known(
      start as ParameterOptions,
      "shape init seed deviation",
    );
    const kind = required(oneOf(init, "init", initializations), "init or data");
    if (deviation !== undefined && kind !== "normal") {
      throw new FourlaneError("badAttribute", 'a deviation needs init: "normal"');
    }
    const numbers = [checkedSeed(seed) ?? -1, real(deviation, "deviation") ?? 1] as const;
    const rank = runtime.post(checkedShape(shape, subject));
    return this.valueAt(
      runtime.wasm.addParameter(
        this.address,
        name,
        initializations.indexOf(kind),
        rank,
        ...numbers,
      ),
    );
  }

  /**
   * The gradient of y for each of xs, as values of the graph. `dy` has the shape of y, and is ones
   * by default. The gradient is zeros for an x that y does not depend on.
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
      runtime.wasm.addGradients(this.address, result, runtime.post(ids), seed),
    );
    return ids.map((_, i) => this.valueAt(first + i));
  }

  /** Trains copies of the parameters, so the graph itself keeps its first weights. */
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
    const address = runtime.wasm.createTrainer(this.address, loss, runtime.post(ids), settings);
    return new GraphTrainer(runtime, runtime.check(address), this, given.loss as Value);
  }

  /** x as it is, but no gradient passes back through it. */
  stopGradient(x: Value): Value {
    return this.op("ai.fourlane.StopGradient", [x]);
  }

  /**
   * In a trainer's step, zeroes each element with the chance `ratio`, by default 0.5, and scales the
   * rest up to match. Anywhere else it is x. Each step draws anew, from the seed and its own number.
   */
  dropout(x: Value, options?: { ratio?: number | undefined; seed?: number | undefined }): Value {
    const { ratio = 0.5, seed } = known(options, "ratio seed");
    return this.op("ai.fourlane.Dropout", [x], {
      ratio: real(ratio, "ratio"),
      // Layers that share a seed must not share their masks.
      seed: BigInt.asIntN(64, (BigInt(checkedSeed(seed) ?? 0) << 16n) + BigInt(this.#dropouts++)),
    });
  }

  /** The squares of x - targets. Both must have the same shape: nothing broadcasts. */
  meanSquaredError(x: Value, targets: Value, options?: ElementLossOptions): Value {
    return this.#elementLoss("MeanSquaredError", x, targets, options);
  }

  /** The binary cross-entropy of sigmoid(logits), for targets from 0 to 1 of the same shape. */
  sigmoidCrossEntropy(logits: Value, targets: Value, options?: ElementLossOptions): Value {
    return this.#elementLoss("SigmoidCrossEntropy", logits, targets, options);
  }

  /**
   * As `sigmoidCrossEntropy`, for probabilities, which count as at least 1e-12 from 0 and 1. That one
   * is better where you have logits, since a sigmoid that has rounded to 1 passes no gradient.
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
