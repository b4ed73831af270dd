// Convolutions and pooling, of images whose channels come last.

import { newArray } from "../../base/arrays.ts";
import { elementCount } from "../../base/shape.ts";
import type { Descriptor, IntegerScaling, Operand, WindowAxis } from "../descriptors.ts";
import { floatArithmetic, integerArithmetic } from "./arithmetic.ts";
import { defineEpilogue, perChannel } from "./epilogue.ts";
import { Declined, type Kernel, type Layout, repeat, vectorOf } from "./kernel.ts";
import { type ProductShape, type Rows, tiledProduct } from "./tiles.ts";
import type { Weights } from "./weights.ts";

type Convolution = Descriptor<"convolution"> & { scaling?: IntegerScaling };

const tapsOf = (axes: readonly WindowAxis[]): number =>
  elementCount(axes.map((axis) => axis.kernel));

/** Whether each output pixel reads just the input pixel at its own place. */
const isPointwise = ({ input, output, kernel, stride, padBegin }: WindowAxis): boolean =>
  input === output && kernel === 1 && padBegin === 0 && (stride === 1 || input === 1);

/**
 * Defines `$window(pixel)`, which gives the origin of an output pixel's window along each axis and
 * its image, and `$source(window, tap)`, which gives the input pixel, or -1 in the padding.
 */
function defineWindows(k: Kernel, given: readonly WindowAxis[], isTransposed = false): void {
  // The innermost comes first. Positions are i32, with room for their sums.
  const axes = given.filter((axis) => axis.input > 1 || !isPointwise(axis)).reverse();
  const reach = (axis: WindowAxis): number =>
    Math.max(axis.input, axis.output) * axis.stride + axis.kernel * axis.dilation + axis.padBegin;
  if (axes.some((axis) => reach(axis) >= 2 ** 30)) throw new Declined("takes no window this wide");
  const origins = axes.map(({ output, stride, padBegin }, i) => {
    const origin = isTransposed
      ? `place + ${k.signed(padBegin)}`
      : `place * ${stride} - ${k.signed(padBegin)}`;
    return `{ ${k.sizes({ output })} let place = i32(rest % output); rest /= output; window[${i}] = ${origin}; }`;
  });
  const positions = axes.map(({ input, kernel, stride, dilation }, i) => {
    const offset = `i32(tap / ${tapsOf(axes.slice(0, i))}u % ${kernel}u) * ${dilation}`;
    const position = isTransposed
      ? `let spread = window[${i}] - ${offset}; let position = select(-1, spread / ${stride}, spread % ${stride} == 0);`
      : `let position = window[${i}] + ${offset};`;
    return `{ ${k.sizes({ input })} ${position}
      is_inside &= u32(position) < input; pixel = pixel * i32(input) + position; }`;
  });
  k.define(`fn $window(pixel: u32) -> vec4i {
      var rest = pixel; var window = vec4i();
      ${origins.join("\n")}
      window.w = i32(rest);
      return window;
    }
    fn $source(window: vec4i, tap: u32) -> i32 {
      var pixel = window.w; var is_inside = true;
      ${positions.reverse().join("\n")}
      return select(-1, pixel, is_inside);
    }`);
}

/**
 * Each invocation takes four channels of one output pixel, or one if they do not come in fours.
 * `take` gets the vector `x` of each tap inside the image, and `result` gives channel `j`.
 */
function channelwise(
  k: Kernel,
  d: { axes: readonly WindowAxis[]; x: Operand; y: Operand },
  parts: (isVector: boolean) => { start: string; take: string; result(j: number): string },
): void {
  const channels = d.y.shape.at(-1) as number;
  const count = elementCount(d.y.shape);
  const isVector = channels % 4 === 0;
  const width = isVector ? 4 : 1;
  const [x, y] = [k.use(d.x), k.use(d.y)];
  const { start, take, result } = parts(isVector);
  const at = "u32(source) * channels + channel";
  k.each(
    count / width,
    count * tapsOf(d.axes),
    `${k.sizes({ channels })}
    let first = i * ${width}u;
    let channel = first % channels;
    let window = $window(first / channels);
    ${start}
    for (var tap = 0u; tap < ${tapsOf(d.axes)}u; tap++) {
      let source = $source(window, tap);
      if (source < 0) { continue; }
      let x = ${isVector ? x.at4(at) : `vec4(${x.at(at)})`};
      ${take}
    }
    ${isVector ? y.set4("first", vectorOf(result)) : y.set("first", result(0))}`,
  );
}

export function pooling(k: Kernel, d: Descriptor<"pooling">): void {
  defineWindows(k, d.axes);
  if (d.kind === "max") {
    const take = `peak = ${vectorOf((j) => `larger(peak[${j}], x[${j}])`)};`;
    channelwise(k, d, () => ({
      start: "var peak = vec4(-infinity());",
      take,
      result: (j) => `peak[${j}]`,
    }));
    return;
  }
  // The padding counts, but not what `ceil_mode` adds beyond it.
  const countAlong = (
    { input, output, kernel, stride, dilation, padBegin, padEnd }: WindowAxis,
    inner: number,
  ): string => {
    const place = `first / channels / ${k.size(inner)} % ${k.size(output)}`;
    const room = `${k.size(padBegin + input + padEnd)} - ${place} * ${stride}u`;
    return `f32(min(${kernel}u, (${room} + ${dilation - 1}u) / ${dilation}u))`;
  };
  const [height, width] = d.axes as [WindowAxis, WindowAxis];
  const hasPadding = d.kind === "averageWithPadding";
  const count = hasPadding
    ? `${countAlong(height, width.output)} * ${countAlong(width, 1)}`
    : "0.0";
  channelwise(k, d, () => ({
    start: `var sum = vec4f(); var count = ${count};`,
    take: `sum += x; ${hasPadding ? "" : "count += 1;"}`,
    result: (j) => `sum[${j}] / count`,
  }));
}

/** [taps, channels], so that four channels are one read. */
function tapsFirst({ type }: Operand, channels: number, taps: number): Layout {
  return {
    key: `${channels} channels by tap`,
    type,
    length: channels * taps,
    arrange(from) {
      const to = newArray(type, channels * taps) as Float32Array;
      for (let i = 0; i < to.length; i++)
        to[(i % taps) * channels + Math.floor(i / taps)] = from[i] as number;
      return to;
    },
  };
}

function depthwise(k: Kernel, d: Convolution): void {
  const { scaling, groups } = d;
  const taps = tapsOf(d.axes);
  const { isConstant } = d.weights;
  const weights = k.use(d.weights, isConstant ? tapsFirst(d.weights, groups, taps) : undefined);
  const weightOf = (j: number): string =>
    weights.at(
      isConstant ? `tap * channels + channel + ${j}u` : `(channel + ${j}u) * ${taps}u + tap`,
    );
  defineEpilogue(k, d);
  channelwise(k, d, (isVector) => {
    const each = (read: (j: number) => string): string =>
      `vec4(${repeat(isVector ? 4 : 1, read, ", ")})`;
    const filter =
      isVector && isConstant ? weights.at4("tap * channels + channel") : each(weightOf);
    const result = (j: number): string => `$epilogue(sum[${j}], channel + ${j}u, first + ${j}u)`;
    if (!scaling) return { start: "var sum = vec4f();", take: `sum += x * ${filter};`, result };
    const start = `var sum = vec4i();
      let zero_point = ${perChannel(k, scaling.zeroPoint, "0u")};
      let weight_zero_points = ${each((j) => perChannel(k, scaling.weightZeroPoints, `channel + ${j}u`))};`;
    return {
      start,
      take: `sum += (x - zero_point) * (vec4i(${filter}) - weight_zero_points);`,
      result,
    };
  });
}

function windowRows(k: Kernel, d: Convolution, depth: number): Rows {
  const channels = d.groups * depth;
  const common = { x: k.use(d.x), form: { shape: [2, depth], strides: [depth, 1] } };
  const size = k.size(channels);
  if (d.axes.every(isPointwise)) {
    const start = (r: number, row: string): string =>
      `let start${r} = ${row} * ${size} + batch * depth;`;
    return { ...common, hasPadding: false, start, atTap: () => "" };
  }
  return {
    ...common,
    hasPadding: true,
    start: (r, row) => `let window${r} = $window(${row});`,
    atTap: (r) => `let source${r} = $source(window${r}, tap);
      let is_inside${r} = source${r} >= 0;
      let start${r} = u32(max(source${r}, 0)) * ${size} + batch * depth;`,
  };
}

export function convolution(k: Kernel, d: Convolution): void {
  const { groups, isTransposed, scaling } = d;
  const outputs = d.y.shape.at(-1) as number;
  const [depth, columns] = [(d.x.shape.at(-1) as number) / groups, outputs / groups];
  const taps = tapsOf(d.axes);
  defineWindows(k, d.axes, isTransposed);
  if (depth === 1 && columns === 1) {
    depthwise(k, d);
    return;
  }

  const rows = elementCount(d.y.shape) / outputs;
  const shape: ProductShape = { batches: groups, rows, columns, taps, depth, isGrouped: true };
  const left = windowRows(k, d, depth);
  const weights: Weights = {
    operand: d.weights,
    matrices: { shape: [groups], strides: [columns * depth * taps] },
    batchShape: [groups],
    tapStride: 1,
    depthStride: isTransposed ? columns * taps : taps,
    columnStride: isTransposed ? taps : depth * taps,
  };
  const arithmetic = scaling
    ? integerArithmetic(k, shape, left, weights, scaling)
    : floatArithmetic(k, shape, left, weights);
  tiledProduct(k, shape, left, arithmetic, d);
}
