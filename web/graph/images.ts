// Convolutions, pooling and resampling.
import { FourlaneError } from "../base/errors.ts";
import { shapeText } from "../base/messages.ts";
import type { AttributeValue } from "./attributes.ts";
import { integer, integers, known, type OperatorOptions, oneOf } from "./options.ts";
import { QuantizationMethods } from "./quantization.ts";
import type { Value } from "./value.ts";

export type Layout = "nchw" | "nhwc";

export interface WindowOptions extends OperatorOptions {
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

/** Options for `convTranspose2d`. */
export interface ConvTransposeOptions extends ConvOptions<"iohw" | "hwoi" | "ohwi"> {
  /** How many rows and columns to add at the end of the output, as `[height, width]`. */
  outputPadding?: readonly number[] | undefined;
  /** The output's `[height, width]`, in place of `outputPadding`. */
  outputSizes?: readonly number[] | undefined;
}

/** Options for `averagePool2d`, `l2Pool2d` and `maxPool2d`. */
export interface PoolOptions extends WindowOptions {
  /** The size of the window, as `[height, width]`. The default is the whole image. */
  windowDimensions?: readonly number[] | undefined;
  /** The order of the image's axes. The default is "nchw". */
  layout?: Layout | undefined;
  /**
   * How the output's size is rounded when the windows do not fit evenly. The default is "floor".
   * With "ceil", a last window that starts beyond the image gives 0.
   */
  outputShapeRounding?: "floor" | "ceil" | undefined;
  /**
   * The output's `[height, width]`, in place of `outputShapeRounding`. It must be what one of the
   * two roundings gives.
   */
  outputSizes?: readonly number[] | undefined;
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

/** The height and the width of channels-first images, which `option` needs to know. */
function fixedSizes({ shape }: Value, option: string): number[] {
  const sizes = shape?.slice(2);
  if (sizes?.length === 2 && sizes.every((size) => typeof size === "number")) return sizes;
  throw new FourlaneError("badShape", `${option} needs images of a fixed height and width`);
}

function refuseSizes(given: readonly number[], expected: string): never {
  throw new FourlaneError(
    "badShape",
    `outputSizes must be ${expected}, but is ${shapeText(given)}`,
  );
}

export class ImageMethods extends QuantizationMethods {
  /** A 2D convolution. The layout of the filter is "oihw" by default. */
  conv2d(x: Value, filter: Value, options?: ConvOptions<"oihw" | "hwio" | "ohwi" | "ihwo">): Value {
    const given = known(options, convOptions);
    const layout = oneOf(given.filterLayout, "filterLayout", ["oihw", "hwio", "ohwi", "ihwo"]);
    const weights = this.reordered(filter, layout ?? "oihw", "oihw");
    return this.onImages(x, given.inputLayout, (images) =>
      this.#convolve("Conv", images, weights, given),
    );
  }

  /**
   * A transposed 2D convolution, which enlarges images. The layout of the filter is "iohw" by
   * default.
   */
  convTranspose2d(x: Value, filter: Value, options?: ConvTransposeOptions): Value {
    const given = known(options, `${convOptions} outputPadding outputSizes`);
    const layout = oneOf(given.filterLayout, "filterLayout", ["iohw", "hwoi", "ohwi"]);
    const weights = this.reordered(filter, layout ?? "iohw", "iohw");
    const sizes = pair(given.outputSizes, "outputSizes");
    return this.onImages(x, given.inputLayout, (images) => {
      const convolved = (outputPadding?: readonly number[]): Value =>
        this.#convolve("ConvTranspose", images, weights, given, { output_padding: outputPadding });
      if (!sizes) return convolved(pair(given.outputPadding, "outputPadding"));
      const least = fixedSizes(convolved(), "outputSizes");
      const extra = sizes.map((size, i) => size - (least[i] as number));
      if (extra.some((size, i) => size < 0 || size >= (given.strides?.[i] ?? 1)))
        refuseSizes(sizes, `${shapeText(least)}, or less than a stride more`);
      return convolved(extra);
    });
  }

  /** The mean of each window, not counting any padding. */
  averagePool2d(x: Value, options?: PoolOptions): Value {
    return this.#pool("AveragePool", x, options);
  }

  /** The square root of the sum of the squares in each window. */
  l2Pool2d(x: Value, options?: PoolOptions): Value {
    return this.#pool("LpPool", x, options);
  }

  /** The largest element of each window. */
  maxPool2d(x: Value, options?: PoolOptions): Value {
    return this.#pool("MaxPool", x, options);
  }

  /**
   * Resizes two axes, which are 2 and 3 by default. Give either the new `sizes`, or `scales` to
   * multiply the old ones by, which is then rounded down.
   */
  resample2d(
    x: Value,
    options?: OperatorOptions & {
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
    const attributes = { mode: isLinear ? "linear" : "nearest", axes: pair(axes, "axes") };
    const resized = (factors: Value | null, newSizes?: Value): Value =>
      this.node("Resize", [x, null, factors, newSizes], options, attributes);
    if (sizes) return resized(null, this.list(integers(sizes, "sizes", 2)));
    const factors = this.constant({ type: "float32", data: scales });
    const scaled = resized(factors);
    if (Array.from(scales).every(Number.isInteger)) return scaled;
    // ONNX spaces the samples by the given scale, and WebNN by the ratio of the rounded sizes.
    const oldSizes = this.cast(this.gather(this.op("Shape", [x]), this.list(axes)), "float32");
    const y = resized(null, this.cast(this.mul(oldSizes, factors), "int64"));
    if (!scaled.shape || `${y.shape}` === `${scaled.shape}`) return y;
    // One free size has hidden the other. This moves nothing, but makes that known again.
    return this.expand(
      y,
      scaled.shape.map((size) => (typeof size === "number" ? size : 1)),
    );
  }

  /** @internal Calls `apply` with x channels-first, and gives its result the layout of x. */
  protected onImages(x: Value, given: Layout | undefined, apply: (images: Value) => Value): Value {
    const layout = oneOf(given, "the layout", ["nchw", "nhwc"]) ?? "nchw";
    return this.reordered(apply(this.reordered(this.checked(x), layout, "nchw")), "nchw", layout);
  }

  #convolve(
    opType: string,
    images: Value,
    weights: Value,
    options: ConvOptions<string>,
    more?: Record<string, AttributeValue>,
  ): Value {
    return this.node(opType, [images, weights, options.bias], options, {
      ...windowAttributes(options),
      group: integer(options.groups, "groups"),
      ...more,
    });
  }

  #pool(opType: string, x: Value, options: PoolOptions | undefined): Value {
    const given = known(
      options,
      `${windowOptions} windowDimensions layout outputShapeRounding outputSizes`,
    );
    const rounding = oneOf(given.outputShapeRounding, "outputShapeRounding", ["floor", "ceil"]);
    const sizes = pair(given.outputSizes, "outputSizes");
    return this.onImages(x, given.layout, (images) => {
      if (!sizes) return this.#pooled(opType, images, given, rounding === "ceil");
      const choices = new Set<string>();
      for (const roundsUp of [true, false]) {
        const y = this.#pooled(opType, images, given, roundsUp);
        const found = shapeText(fixedSizes(y, "outputSizes"));
        if (found === shapeText(sizes)) return y;
        choices.add(found);
      }
      return refuseSizes(sizes, [...choices].join(" or "));
    });
  }

  #pooled(opType: string, images: Value, options: PoolOptions, roundsUp: boolean): Value {
    const { windowDimensions, padding, strides, dilations } = options;
    if (!(windowDimensions ?? padding ?? dilations))
      return this.node(`Global${opType}`, [images], options);
    const window = integers(
      windowDimensions ?? (images.shape?.slice(2) as number[]),
      "windowDimensions",
      2,
    );
    let y = this.node(opType, [images], options, {
      ...windowAttributes(options),
      kernel_shape: window,
      ceil_mode: roundsUp,
    });
    for (const [i, size] of window.entries()) {
      const [before = 0, after = 0] = padding?.slice(2 * i) ?? [];
      const stride = strides?.[i] ?? 1;
      const reach = (size - 1) * (dilations?.[i] ?? 1) + 1;
      const axis = 2 + i;
      const length = images.shape?.[axis];
      // The operator lets a window overhang, as onnxruntime does.
      if (
        typeof length === "number" &&
        length + before + after + (roundsUp ? stride - 1 : 0) < reach
      ) {
        const message = `a window of ${reach} does not fit an axis of ${length + before + after} with its padding`;
        throw new FourlaneError("badShape", message);
      }
      // Rounding up, ONNX drops a last window that starts beyond the image. WebNN has a 0 there.
      if (!roundsUp || stride + after <= reach) continue;
      // This is ceil((length + before + after - reach) / stride) + 1.
      const count = this.div(
        this.add(this.sizeOf(images, axis), before + after - reach + 2 * stride - 1),
        stride,
      );
      const pads = this.concat([this.list([0]), this.sub(count, this.sizeOf(y, axis))], 0);
      y = this.op("Pad", [y, pads, null, this.list([axis])]);
    }
    return y;
  }
}
