// The core operators: softmax, SELU, the losses and sequence pooling, with their gradients.

import { FourlaneError } from "../base/errors.ts";
import type { AttributeValue } from "./attributes.ts";
import { GraphBase } from "./base.ts";
import { flag, integer, known, oneOf, real, required } from "./options.ts";
import type { Value } from "./value.ts";

export interface AxisOptions {
  /** The axis that a row lies along: 1 for channels-first data. The default is -1. */
  axis?: number | undefined;
  /** Makes a row span `axis` and all later axes. */
  flatten?: boolean | undefined;
}

export interface LogSoftmaxGradOptions extends AxisOptions {
  /** Whether the first argument is the forward "input", the default, or its "output". */
  from?: "input" | "output" | undefined;
}

export interface SoftmaxGradOptions extends LogSoftmaxGradOptions {
  /** "diagonal" drops each input's effect on the other outputs, so it is not the gradient. */
  jacobian?: "full" | "diagonal" | undefined;
}

/** Code q stands for scale * (q - zeroPoint). */
export interface QuantizedSoftmaxOptions extends AxisOptions {
  inputScale: number;
  /** It cancels out. The default is 0. */
  inputZeroPoint?: number | undefined;
  /** The default is 1/256, and for the logarithm 1/16. */
  outputScale?: number | undefined;
  /** The default is the type's lowest code, and for the logarithm its highest. */
  outputZeroPoint?: number | undefined;
}

export interface SeluOptions {
  /** The default is 1.6732632. */
  alpha?: number | undefined;
  /** The default is 1.050701. */
  gamma?: number | undefined;
}

export interface LossOptions<Weights = Value> {
  /** One for each class. The default is all ones. */
  weights?: Weights | undefined;
  /** "mean", the default, divides by the weights of the positions that are not ignored. */
  reduction?: "mean" | "sum" | "none" | undefined;
  /** Positions with this label lose 0, and get no gradient. There is no default. */
  ignoreIndex?: number | bigint | undefined;
}

/** "average" divides the sum by the length of the sequence, and "sqrt" by its square root. */
export type SequenceMode = "sum" | "average" | "sqrt" | "first" | "last" | "max";

export interface SequencePoolOptions {
  mode: SequenceMode;
  /** The result for an empty sequence. The default is 0. */
  padValue?: number | undefined;
}

export interface SequencePoolGradOptions<Index = Value> {
  mode: SequenceMode;
  /** For mode "max": what `sequencePool` gave with `withIndex`. */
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
  return { alpha: real(alpha, "alpha"), gamma: real(gamma, "gamma") };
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
  /** exp(x) over its sum along an axis, which may also be given as a number. -Infinity masks. */
  softmax(x: Value, options?: AxisOptions | number): Value {
    return this.#alongAxis("Softmax", x, options);
  }

  /** The logarithm of `softmax`, exact far below the maximum too. */
  logSoftmax(x: Value, options?: AxisOptions | number): Value {
    return this.#alongAxis("LogSoftmax", x, options);
  }

  /** The gradient of `softmax` with respect to x, from that of its result. */
  softmaxGrad(x: Value, dy: Value, options?: SoftmaxGradOptions): Value {
    const given = known(options, "axis flatten from jacobian");
    const diagonal = oneOf(given.jacobian, "jacobian", ["full", "diagonal"]) === "diagonal";
    return this.op("ai.fourlane.SoftmaxGrad", [x, dy], { ...gradAttributes(given), diagonal });
  }

  /** The gradient of `logSoftmax` with respect to x, from that of its result. */
  logSoftmaxGrad(x: Value, dy: Value, options?: LogSoftmaxGradOptions): Value {
    const attributes = gradAttributes(known(options, "axis flatten from"));
    return this.op("ai.fourlane.LogSoftmaxGrad", [x, dy], attributes);
  }

  /** `softmax` from uint8 or int8 codes to codes of the same type. */
  quantizedSoftmax(x: Value, options: QuantizedSoftmaxOptions): Value {
    return this.#quantized("ai.fourlane.QuantizedSoftmax", x, options);
  }

  /** `logSoftmax` from uint8 or int8 codes to codes of the same type. */
  quantizedLogSoftmax(x: Value, options: QuantizedSoftmaxOptions): Value {
    return this.#quantized("ai.fourlane.QuantizedLogSoftmax", x, options);
  }

  /** gamma * x above 0, and otherwise gamma * alpha * (exp(x) - 1). */
  selu(x: Value, options?: SeluOptions): Value {
    return this.op("Selu", [x], seluAttributes(options));
  }

  /** The gradient of `selu` with respect to x, from that of its result. */
  seluGrad(x: Value, dy: Value, options?: SeluOptions): Value {
    return this.op("ai.fourlane.SeluGrad", [x, dy], seluAttributes(options));
  }

  /**
   * The cross-entropy of scores [batch, classes, ...] against int32 or int64 labels [batch, ...].
   * With `logProb`, it also gives the log-softmax of the scores.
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

  /** As `softmaxCrossEntropy`, for an x that holds log-probabilities already. */
  nllLoss(x: Value, labels: Value, options?: LossOptions): Value {
    return this.#loss("NegativeLogLikelihoodLoss", x, labels, [], options);
  }

  /** The gradient of `softmaxCrossEntropy` with respect to x, from that of the loss. */
  softmaxCrossEntropyGrad(x: Value, labels: Value, dLoss: Value, options?: LossOptions): Value {
    return this.#loss("ai.fourlane.SoftmaxCrossEntropyGrad", x, labels, [dLoss], options);
  }

  /** The gradient of `nllLoss` with respect to x, from that of the loss. */
  nllLossGrad(x: Value, labels: Value, dLoss: Value, options?: LossOptions): Value {
    return this.#loss("ai.fourlane.NllLossGrad", x, labels, [dLoss], options);
  }

  /**
   * Pools each sequence of rows of x into one row. Sequence i runs from `offsets[i]` up to
   * `offsets[i + 1]`. With `withIndex`, mode "max" also gives the winning rows.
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
    const attributes = { mode: modeOf(mode), pad_value: real(padValue, "padValue") };
    const outputs = flag(withIndex, "withIndex") ? 2 : 1;
    const [y, maxIndex] = this.op("ai.fourlane.SequencePool", [x, offsets], attributes, {
      outputs,
    }) as [Value, Value?];
    return maxIndex === undefined ? y : { y, maxIndex };
  }

  /** The gradient of `sequencePool` with respect to x, from that of its result. */
  sequencePoolGrad(dy: Value, offsets: Value, options: SequencePoolGradOptions): Value {
    // The forward options may be passed on as they are, though the padding has no gradient.
    const { mode, maxIndex } = known(options, "mode maxIndex padValue");
    return this.op("ai.fourlane.SequencePoolGrad", [dy, offsets, maxIndex], { mode: modeOf(mode) });
  }

  #alongAxis(opType: string, x: Value, options: AxisOptions | number | undefined): Value {
    const given = typeof options === "number" ? { axis: options } : known(options, "axis flatten");
    return this.op(opType, [x], axisAttributes(given));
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
      const scale = real(given[`${side}Scale`], `${side}Scale`);
      const zeroPoint = integer(given[`${side}ZeroPoint`], `${side}ZeroPoint`);
      if (Math.abs(Number(zeroPoint ?? 0)) > 255) {
        throw new FourlaneError(
          "badAttribute",
          `${side}ZeroPoint ${zeroPoint} is not an 8-bit code`,
        );
      }
      return [this.scalar(scale && Math.fround(scale), "float32"), this.scalar(zeroPoint, "int32")];
    });
    return this.op(opType, [x, ...parameters], axisAttributes(given));
  }
}
