// The core operators: softmax, SELU, the losses and sequence pooling, with their gradients.

import { FourlaneError } from "../base/errors.ts";
import type { AttributeValue } from "./attributes.ts";
import { GraphBase } from "./base.ts";
import { flag, float, integer, known, type OperatorOptions, oneOf, required } from "./options.ts";
import type { Value } from "./value.ts";

/** Says which elements a softmax normalizes together. */
export interface AxisOptions extends OperatorOptions {
  /**
   * The axis to normalize along, such as 1 for channels-first data. The default is -1, the last.
   */
  axis?: number | undefined;
  /** Normalizes over `axis` and all later axes together. */
  flatten?: boolean | undefined;
}

export interface LogSoftmaxGradOptions extends AxisOptions {
  /** Whether x is the "input" of the forward operator, which is the default, or its "output". */
  from?: "input" | "output" | undefined;
}

export interface SoftmaxGradOptions extends LogSoftmaxGradOptions {
  /**
   * The default, "full", gives the true gradient. "diagonal" leaves out the effect of each input on
   * the other outputs.
   */
  jacobian?: "full" | "diagonal" | undefined;
}

/**
 * The quantization of the input and the output. A quantized value q stands for
 * `scale * (q - zeroPoint)`.
 */
export interface QuantizedSoftmaxOptions extends AxisOptions {
  /** The input's scale. */
  inputScale: number;
  /** The input's zero point, which does not affect the result. The default is 0. */
  inputZeroPoint?: number | undefined;
  /** The output's scale. The default is 1/256 for softmax, and 1/16 for log-softmax. */
  outputScale?: number | undefined;
  /**
   * The output's zero point. The default is the type's lowest value for softmax, and its highest
   * for log-softmax.
   */
  outputZeroPoint?: number | undefined;
}

/** The two constants in the formula of `selu`. */
export interface SeluOptions {
  /** The default is 1.6732632. */
  alpha?: number | undefined;
  /** The default is 1.050701. */
  gamma?: number | undefined;
}

/** Options for the losses that take class labels. */
export interface LossOptions<Weights = Value> {
  /** A weight for each class. The default is all ones. */
  weights?: Weights | undefined;
  /**
   * How the losses of all positions are combined. The default, "mean", divides their sum by the
   * total weight of the positions that are not ignored.
   */
  reduction?: "mean" | "sum" | "none" | undefined;
  /**
   * A label to ignore: its positions have a loss of 0, and get no gradient. By default no label is
   * ignored.
   */
  ignoreIndex?: number | bigint | undefined;
}

/**
 * How the rows of a sequence are combined into one. "average" divides their sum by the length of
 * the sequence, and "sqrt" by the square root of that length.
 */
export type SequenceMode = "sum" | "average" | "sqrt" | "first" | "last" | "max";

export interface SequencePoolOptions {
  mode: SequenceMode;
  /** The result for an empty sequence. The default is 0. */
  padValue?: number | undefined;
}

export interface SequencePoolGradOptions<Index = Value> {
  mode: SequenceMode;
  /**
   * Needed for the mode "max". It is the `maxIndex` that `sequencePool` returned with `withIndex`.
   */
  maxIndex?: Index | undefined;
}

type Attributes = Record<string, AttributeValue>;

function axisAttributes(options: AxisOptions): Attributes {
  return {
    axis: integer(options.axis, "axis", "badAxis"),
    flatten: flag(options.flatten, "flatten"),
  };
}

function gradAttributes(options: LogSoftmaxGradOptions): Attributes {
  const from = oneOf(options.from, "from", ["input", "output"]);
  return { ...axisAttributes(options), from_output: from === "output" };
}

function seluAttributes(options: SeluOptions | undefined): Attributes {
  const { alpha, gamma } = known(options, "alpha gamma");
  return { alpha: float(alpha, "alpha"), gamma: float(gamma, "gamma") };
}

const lossOptions = "weights reduction ignoreIndex";

function lossAttributes(options: LossOptions): Attributes {
  const ignored = integer(options.ignoreIndex, "ignoreIndex");
  return {
    reduction: oneOf(options.reduction, "reduction", ["mean", "sum", "none"]),
    // No label can equal one that is beyond 64 bits.
    ignore_index:
      ignored === undefined || ignored < -(2 ** 63) || ignored >= 2 ** 63
        ? undefined
        : BigInt(ignored),
  };
}

function modeOf(mode: SequenceMode | undefined): SequenceMode | undefined {
  return oneOf(required(mode, "mode"), "mode", ["sum", "average", "sqrt", "first", "last", "max"]);
}

export class CoreMethods extends GraphBase {
  /**
   * exp(x) divided by its sum along an axis. You may pass the axis in place of the options. An
   * element of -Infinity is masked: its result is 0.
   */
  softmax(x: Value, axis: number, options?: OperatorOptions): Value;
  softmax(x: Value, options?: AxisOptions | number): Value;
  softmax(x: Value, axis?: AxisOptions | number, options?: OperatorOptions): Value {
    return this.#alongAxis(
      "Softmax",
      x,
      typeof axis === "number" ? { axis, label: options?.label } : axis,
    );
  }

  /** The logarithm of `softmax`. It stays accurate for elements far below the maximum. */
  logSoftmax(x: Value, options?: AxisOptions | number): Value {
    return this.#alongAxis("LogSoftmax", x, options);
  }

  /** The gradient of `softmax` with respect to x, given the gradient `dy` of its result. */
  softmaxGrad(x: Value, dy: Value, options?: SoftmaxGradOptions): Value {
    const given = known(options, "axis flatten from jacobian");
    const diagonal = oneOf(given.jacobian, "jacobian", ["full", "diagonal"]) === "diagonal";
    return this.op("ai.fourlane.SoftmaxGrad", [x, dy], { ...gradAttributes(given), diagonal });
  }

  /** The gradient of `logSoftmax` with respect to x, given the gradient `dy` of its result. */
  logSoftmaxGrad(x: Value, dy: Value, options?: LogSoftmaxGradOptions): Value {
    const attributes = gradAttributes(known(options, "axis flatten from"));
    return this.op("ai.fourlane.LogSoftmaxGrad", [x, dy], attributes);
  }

  /** `softmax` on quantized values, uint8 or int8. The result has the same type. */
  quantizedSoftmax(x: Value, options: QuantizedSoftmaxOptions): Value {
    return this.#quantized("ai.fourlane.QuantizedSoftmax", x, options);
  }

  /** `logSoftmax` on quantized values, uint8 or int8. The result has the same type. */
  quantizedLogSoftmax(x: Value, options: QuantizedSoftmaxOptions): Value {
    return this.#quantized("ai.fourlane.QuantizedLogSoftmax", x, options);
  }

  /** gamma * x where x is above 0, and gamma * alpha * (exp(x) - 1) elsewhere. */
  selu(x: Value, options?: SeluOptions): Value {
    return this.op("Selu", [x], seluAttributes(options));
  }

  /** The gradient of `selu` with respect to x, given the gradient `dy` of its result. */
  seluGrad(x: Value, dy: Value, options?: SeluOptions): Value {
    return this.op("ai.fourlane.SeluGrad", [x, dy], seluAttributes(options));
  }

  /**
   * The cross-entropy loss of the logits x, of shape `[batch, classes, ...]`, for int32 or int64
   * labels of shape `[batch, ...]`. With `logProb`, it also returns the log-softmax of x.
   */
  softmaxCrossEntropy(
    x: Value,
    labels: Value,
    options: LossOptions & { logProb: true },
  ): { loss: Value; logProb: Value };
  softmaxCrossEntropy(x: Value, labels: Value, options?: LossOptions & { logProb?: false }): Value;
  softmaxCrossEntropy(
    x: Value,
    labels: Value,
    options?: LossOptions & { logProb?: boolean },
  ): Value | { loss: Value; logProb: Value } {
    const given = known(options, `${lossOptions} logProb`);
    const outputs = flag(given.logProb, "logProb") ? 2 : 1;
    const [loss, logProb] = this.op(
      "SoftmaxCrossEntropyLoss",
      [x, labels, given.weights],
      lossAttributes(given),
      { outputs },
    ) as [Value, Value?];
    return logProb === undefined ? loss : { loss, logProb };
  }

  /**
   * The negative log-likelihood loss. It is like `softmaxCrossEntropy`, but x already holds
   * log-probabilities.
   */
  nllLoss(x: Value, labels: Value, options?: LossOptions): Value {
    return this.#loss("NegativeLogLikelihoodLoss", x, labels, [], options);
  }

  /**
   * The gradient of `softmaxCrossEntropy` with respect to x, given the gradient `dLoss` of the
   * loss.
   */
  softmaxCrossEntropyGrad(x: Value, labels: Value, dLoss: Value, options?: LossOptions): Value {
    return this.#loss("ai.fourlane.SoftmaxCrossEntropyGrad", x, labels, [dLoss], options);
  }

  /** The gradient of `nllLoss` with respect to x, given the gradient `dLoss` of the loss. */
  nllLossGrad(x: Value, labels: Value, dLoss: Value, options?: LossOptions): Value {
    return this.#loss("ai.fourlane.NllLossGrad", x, labels, [dLoss], options);
  }

  /**
   * Pools each sequence of rows of x into one row. Sequence i starts at row `offsets[i]`, and ends
   * before row `offsets[i + 1]`. With `withIndex`, the mode "max" also returns the row that each
   * maximum came from.
   */
  sequencePool(
    x: Value,
    offsets: Value,
    options: SequencePoolOptions & { withIndex: true },
  ): { y: Value; maxIndex: Value };
  sequencePool(
    x: Value,
    offsets: Value,
    options: SequencePoolOptions & { withIndex?: false },
  ): Value;
  sequencePool(
    x: Value,
    offsets: Value,
    options: SequencePoolOptions & { withIndex?: boolean },
  ): Value | { y: Value; maxIndex: Value } {
    const { mode, padValue, withIndex } = known(options, "mode padValue withIndex");
    const attributes = { mode: modeOf(mode), pad_value: float(padValue, "padValue") };
    const outputs = flag(withIndex, "withIndex") ? 2 : 1;
    const [y, maxIndex] = this.op("ai.fourlane.SequencePool", [x, offsets], attributes, {
      outputs,
    }) as [Value, Value?];
    return maxIndex === undefined ? y : { y, maxIndex };
  }

  /** The gradient of `sequencePool` with respect to x, given the gradient `dy` of its result. */
  sequencePoolGrad(dy: Value, offsets: Value, options: SequencePoolGradOptions): Value {
    // The forward options may be passed on as they are, though the padding has no gradient.
    const { mode, maxIndex } = known(options, "mode maxIndex padValue");
    return this.op("ai.fourlane.SequencePoolGrad", [dy, offsets, maxIndex], { mode: modeOf(mode) });
  }

  #alongAxis(opType: string, x: Value, options: AxisOptions | number | undefined): Value {
    const given: AxisOptions =
      typeof options === "number" ? { axis: options } : known(options, "axis flatten");
    return this.node(opType, [x], given, axisAttributes(given));
  }

  #loss(
    opType: string,
    x: Value,
    labels: Value,
    more: Value[],
    options: LossOptions | undefined,
  ): Value {
    const given = known(options, lossOptions);
    return this.op(opType, [x, labels, given.weights, ...more], lossAttributes(given));
  }

  #quantized(opType: string, x: Value, options: QuantizedSoftmaxOptions): Value {
    const given = known(
      options,
      "axis flatten inputScale inputZeroPoint outputScale outputZeroPoint",
    );
    required(given.inputScale, "inputScale");
    const parameters = (["input", "output"] as const).flatMap((side) => {
      const scale = float(given[`${side}Scale`], `${side}Scale`);
      const zeroPoint = integer(given[`${side}ZeroPoint`], `${side}ZeroPoint`);
      if (Math.abs(Number(zeroPoint ?? 0)) > 255) {
        throw new FourlaneError(
          "badAttribute",
          `${side}ZeroPoint ${zeroPoint} does not fit in 8 bits`,
        );
      }
      return [this.scalar(scale && Math.fround(scale), "float32"), this.scalar(zeroPoint, "int32")];
    });
    return this.op(opType, [x, ...parameters], axisAttributes(given));
  }
}
