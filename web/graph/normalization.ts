import { FourlaneError } from "../base/errors.ts";
import { ImageMethods, type Layout } from "./images.ts";
import { float, integers, known, type OperatorOptions, positionOf } from "./options.ts";
import type { Value } from "./value.ts";

export class NormalizationMethods extends ImageMethods {
  /**
   * (x - mean) / sqrt(variance + epsilon) * scale + bias. The mean, variance, scale and bias have
   * one element for each channel. The channels lie along `axis`, which is 1 by default.
   */
  batchNormalization(
    x: Value,
    mean: Value,
    variance: Value,
    options?: OperatorOptions & { scale?: Value; bias?: Value; axis?: number; epsilon?: number },
  ): Value {
    const { scale, bias, axis = 1, epsilon = 1e-5 } = known(options, "scale bias axis epsilon");
    const rank = this.rankOf(x);
    const position = positionOf(axis, rank);
    const shape = [-1, ...new Array<number>(rank - 1 - position).fill(1)];
    const spread = (list: Value): Value => {
      const column = this.reshape(list, shape);
      const length = column.shape?.[0];
      if (x.shape?.[position] !== 1 || typeof length !== "number" || length === 1) return column;
      throw new FourlaneError(
        "badShape",
        `x has 1 channel, but a parameter has ${length} elements`,
      );
    };
    const deviation = this.sqrt(this.add(variance, float(epsilon, "epsilon")));
    const y = this.mul(
      this.sub(x, spread(mean), options),
      spread(this.div(scale ?? 1, deviation)),
      options,
    );
    return bias ? this.add(y, spread(bias), options) : y;
  }

  /**
   * Normalizes x to a mean of 0 and a variance of 1 over `axes`, then multiplies by `scale` and
   * adds `bias`. The default is all axes but the first. The scale and the bias have the sizes of `axes`, in that order. With no axes, each element is its own mean, so only the bias is left.
   */
  layerNormalization(
    x: Value,
    options?: OperatorOptions & {
      scale?: Value;
      bias?: Value;
      axes?: readonly number[];
      epsilon?: number;
    },
  ): Value {
    const { scale, bias, axes, epsilon } = known(options, "scale bias axes epsilon");
    const all = this.axesOf(x);
    const over = axes
      ? integers(axes, "axes").map((axis) => positionOf(axis, all.length))
      : all.slice(1);
    if (new Set(over).size < over.length)
      throw new FourlaneError("badAxis", "layerNormalization needs different axes");
    const overLast = (count: number, input: Value): Value =>
      this.node("LayerNormalization", [input, scale ?? this.scalar(1, x.type), bias], options, {
        axis: -count,
        epsilon: float(epsilon, "epsilon"),
      });
    if (over.length === 0) {
      const last = this.list([-1]);
      return this.op("Squeeze", [overLast(1, this.op("Unsqueeze", [x, last])), last]);
    }
    const order = [...all.filter((axis) => !over.includes(axis)), ...over];
    return this.reordered(overLast(over.length, this.reordered(x, all, order)), order, all);
  }

  /**
   * Normalizes each channel of each image to a mean of 0 and a variance of 1, then multiplies by
   * `scale` and adds `bias`, which have one element for each channel.
   */
  instanceNormalization(
    x: Value,
    options?: OperatorOptions & { scale?: Value; bias?: Value; epsilon?: number; layout?: Layout },
  ): Value {
    const { scale, bias, epsilon, layout } = known(options, "scale bias epsilon layout");
    return this.onImages(x, layout, (images) => {
      const perChannel = (value: number): Value =>
        this.op("Expand", [
          this.scalar(value, x.type),
          this.op("Shape", [images], { start: 1, end: 2 }),
        ]);
      const inputs = [images, scale ?? perChannel(1), bias ?? perChannel(0)];
      return this.node("InstanceNormalization", inputs, options, {
        epsilon: float(epsilon, "epsilon"),
      });
    });
  }
}
