import { FourlaneError } from "../base/errors.ts";
import type { AttributeValue } from "./attributes.ts";
import { flag, float, integer, integers, known, oneOf } from "./options.ts";
import { TrainingMethods } from "./training.ts";
import type { Value } from "./value.ts";

type Layout = "nchw" | "nhwc";

export interface WindowOptions {
  /** The padding around the image, as `[top, bottom, left, right]`. */
  padding?: readonly number[] | undefined;
  /** The step from one window to the next, as `[height, width]`. */
  strides?: readonly number[] | undefined;
  /** The spacing of a window's elements, as `[height, width]`. */
  dilations?: readonly number[] | undefined;
}

/** Options for `conv2d` and `convTranspose2d`. */
export interface ConvOptions<FilterLayout> extends WindowOptions {
  /** The number of groups into which the channels are split. The default is 1. */
  groups?: number | undefined;
  /** A bias for each output channel. */
  bias?: Value | undefined;
  /** The order of the image's axes. The default is "nchw". */
  inputLayout?: Layout | undefined;
  /**
   * The order of the filter's axes: output channels (o), input channels (i), height (h) and width
   * (w).
   */
  filterLayout?: FilterLayout | undefined;
}

/** Options for `averagePool2d` and `maxPool2d`. */
export interface PoolOptions extends WindowOptions {
  /** The size of the window, as `[height, width]`. The default is the whole image. */
  windowDimensions?: readonly number[] | undefined;
  /** The order of the image's axes. The default is "nchw". */
  layout?: Layout | undefined;
  /**
   * How the output's size is rounded when the windows do not fit evenly. The default is "floor".
   */
  outputShapeRounding?: "floor" | "ceil" | undefined;
}

const windowOptions = "padding strides dilations";
const convOptions = `${windowOptions} groups bias inputLayout filterLayout`;

function pair(values: readonly number[] | undefined, name: string): readonly number[] | undefined {
  return values && integers(values, name, 2);
}

function windowAttributes(options: WindowOptions): Record<string, AttributeValue> {
  const padding = integers(options.padding ?? [0, 0, 0, 0], "padding", 4);
  return {
    pads: [0, 2, 1, 3].map((side) => padding[side] as number),
    strides: pair(options.strides, "strides"),
    dilations: pair(options.dilations, "dilations"),
  };
}

/**
 * A graph that you build one operator at a time. The methods have the names and the options of
 * WebNN's `MLGraphBuilder`. A method throws if its types or shapes cannot fit, and you can go on
 * using the graph afterwards.
 */
export class Graph extends TrainingMethods {
  /** The matrix product over the last two axes. The axes before them broadcast. */
  matmul(a: Value, b: Value): Value {
    return this.op("MatMul", [a, b]);
  }

  /**
   * alpha * a * b + beta * c, where a * b is a matrix product. Either matrix may be transposed
   * first.
   */
  gemm(
    a: Value,
    b: Value,
    options?: {
      c?: Value;
      alpha?: number;
      beta?: number;
      aTranspose?: boolean;
      bTranspose?: boolean;
    },
  ): Value {
    const given = known(options, "c alpha beta aTranspose bTranspose");
    return this.op("Gemm", [a, b, given.c], {
      alpha: float(given.alpha, "alpha"),
      beta: float(given.beta, "beta"),
      transA: flag(given.aTranspose, "aTranspose"),
      transB: flag(given.bTranspose, "bTranspose"),
    });
  }

  /** A 2D convolution. The layout of the filter is "oihw" by default. */
  conv2d(x: Value, filter: Value, options?: ConvOptions<"oihw" | "hwio" | "ohwi" | "ihwo">): Value {
    return this.#convolve("Conv", x, filter, known(options, convOptions), [
      "oihw",
      "hwio",
      "ohwi",
      "ihwo",
    ]);
  }

  /**
   * A transposed 2D convolution, which enlarges images. The layout of the filter is "iohw" by
   * default.
   */
  convTranspose2d(
    x: Value,
    filter: Value,
    options?: ConvOptions<"iohw" | "hwoi" | "ohwi"> & { outputPadding?: readonly number[] },
  ): Value {
    const given = known(options, `${convOptions} outputPadding`);
    return this.#convolve("ConvTranspose", x, filter, given, ["iohw", "hwoi", "ohwi"], {
      output_padding: pair(given.outputPadding, "outputPadding"),
    });
  }

  /** The mean of each window, not counting any padding. */
  averagePool2d(x: Value, options?: PoolOptions): Value {
    return this.#pool("AveragePool", x, options);
  }

  /** The largest element of each window. */
  maxPool2d(x: Value, options?: PoolOptions): Value {
    return this.#pool("MaxPool", x, options);
  }

  /**
   * Resizes two axes, which are 2 and 3 by default. Give either `scales` to multiply their sizes
   * by, or the new `sizes`.
   */
  resample2d(
    x: Value,
    options?: {
      mode?: "nearest-neighbor" | "linear";
      scales?: readonly number[];
      sizes?: readonly number[];
      axes?: readonly number[];
    },
  ): Value {
    const {
      mode,
      scales = [1, 1],
      sizes,
      axes = [2, 3],
    } = known(options, "mode scales sizes axes");
    const isLinear = oneOf(mode, "mode", ["nearest-neighbor", "linear"]) === "linear";
    const target = sizes
      ? [null, this.list(integers(sizes, "sizes", 2))]
      : [this.constant({ type: "float32", data: scales })];
    return this.op("Resize", [x, null, ...target], {
      mode: isLinear ? "linear" : "nearest",
      axes: pair(axes, "axes"),
    });
  }

  /**
   * (x - mean) / sqrt(variance + epsilon) * scale + bias. The mean, variance, scale and bias have
   * one element for each channel. The channels lie along `axis`, which is 1 by default.
   */
  batchNormalization(
    x: Value,
    mean: Value,
    variance: Value,
    options?: { scale?: Value; bias?: Value; axis?: number; epsilon?: number },
  ): Value {
    const { scale, bias, axis = 1, epsilon = 1e-5 } = known(options, "scale bias axis epsilon");
    const rank = this.rankOf(x);
    const position = this.#position(axis, rank);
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
    const y = this.mul(this.sub(x, spread(mean)), spread(this.div(scale ?? 1, deviation)));
    return bias ? this.add(y, spread(bias)) : y;
  }

  /**
   * Normalizes x to a mean of 0 and a variance of 1 over `axes`, then multiplies by `scale` and
   * adds `bias`. The default is all axes but the first.
   */
  layerNormalization(
    x: Value,
    options?: { scale?: Value; bias?: Value; axes?: readonly number[]; epsilon?: number },
  ): Value {
    const { scale, bias, axes, epsilon } = known(options, "scale bias axes epsilon");
    const rank = this.rankOf(x);
    const all = Array.from({ length: rank }, (_, axis) => axis);
    const over = axes
      ? integers(axes, "axes").map((axis) => this.#position(axis, rank))
      : all.slice(1);
    if (over.length === 0 || new Set(over).size < over.length) {
      throw new FourlaneError("badAxis", "layerNormalization needs one or more different axes");
    }
    // The operator normalizes the last axes.
    const order = [...all.filter((axis) => !over.includes(axis)), ...over];
    const inputs = [this.#reordered(x, all, order), scale ?? this.scalar(1, x.type), bias];
    const y = this.op("LayerNormalization", inputs, {
      axis: rank - over.length,
      epsilon: float(epsilon, "epsilon"),
    });
    return this.#reordered(y, order, all);
  }

  #position(axis: number, rank: number): number {
    const given = Number(integer(axis, "axis", "badAxis"));
    if (given >= -rank && given < rank) return given < 0 ? given + rank : given;
    throw new FourlaneError("badAxis", `axis ${axis} does not exist in a tensor of rank ${rank}`);
  }

  /** Transposes between two orders of the same labels. */
  #reordered<Label>(x: Value, from: Iterable<Label>, to: Iterable<Label>): Value {
    const permutation = Array.from(to, (label) => [...from].indexOf(label));
    return permutation.every((axis, i) => axis === i) ? x : this.transpose(x, { permutation });
  }

  #onImages(x: Value, given: Layout | undefined, apply: (images: Value) => Value): Value {
    const layout = oneOf(given, "the layout", ["nchw", "nhwc"]) ?? "nchw";
    return this.#reordered(apply(this.#reordered(x, layout, "nchw")), "nchw", layout);
  }

  /** The first of `layouts` is the operator's own. */
  #convolve(
    opType: string,
    x: Value,
    filter: Value,
    options: ConvOptions<string>,
    layouts: [string, ...string[]],
    more?: Record<string, AttributeValue>,
  ): Value {
    const layout = oneOf(options.filterLayout, "filterLayout", layouts) ?? layouts[0];
    const weights = this.#reordered(filter, layout, layouts[0]);
    const attributes = {
      ...windowAttributes(options),
      group: integer(options.groups, "groups"),
      ...more,
    };
    return this.#onImages(x, options.inputLayout, (images) =>
      this.op(opType, [images, weights, options.bias], attributes),
    );
  }

  #pool(opType: string, x: Value, options: PoolOptions | undefined): Value {
    const given = known(options, `${windowOptions} windowDimensions layout outputShapeRounding`);
    const rounding = oneOf(given.outputShapeRounding, "outputShapeRounding", ["floor", "ceil"]);
    return this.#onImages(x, given.layout, (images) => {
      if (!(given.windowDimensions ?? given.padding ?? given.dilations))
        return this.op(`Global${opType}`, [images]);
      const window = given.windowDimensions ?? (this.checked(images).shape?.slice(2) as number[]);
      return this.op(opType, [images], {
        ...windowAttributes(given),
        kernel_shape: integers(window, "windowDimensions", 2),
        ceil_mode: rounding === "ceil",
      });
    });
  }
}
