import { FourlaneError } from "../base/errors.ts";
import { reasonOf } from "../base/messages.ts";
import type { ArrayOfType } from "../base/tensor.ts";
import {
  bytesOf,
  checkNames,
  type ImageTensorOptions,
  isByte,
  isSide,
  normalization,
  numbers,
  oneOf,
  refuse,
} from "./options.ts";
import { blend, decode, type ImageSource, type RawPixels, toRgba } from "./pixels.ts";
import { type Axis, resampleRows } from "./resample.ts";

/**
 * The rectangle of a picture that a tensor shows, in the picture's pixels. That of a letterbox
 * reaches past the picture's edges.
 */
export interface ImageRegion {
  x: number;
  y: number;
  width: number;
  height: number;
  /** The picture's pixels for each column of the tensor. */
  scaleX: number;
  /** The picture's pixels for each row of the tensor. */
  scaleY: number;
}

/** A tensor that any `run` takes, and where it came from. It is plain data, which can be posted. */
export interface ImageTensor<Type extends "float32" | "uint8" = "float32"> {
  type: Type;
  shape: number[];
  data: ArrayOfType[Type];
  /** The size of the whole picture, upright. */
  imageSize: { width: number; height: number };
  /** What the tensor shows of the picture. */
  region: ImageRegion;
}

type Options = ImageTensorOptions<"float32" | "uint8">;
type Pair = [number, number];

/** How the picture's rows and columns become the tensor's. All pairs have the height first. */
function axesOf(sides: Pair, { size, fit, shortestSide }: Options): [Axis, Axis] {
  const { height, width } = Object(size);
  const given = height ? [height, width] : (size ?? sides);
  const lengths = numbers("size", given, 2, "an integer above 0", isSide) as Pair;
  if (!isSide(shortestSide ?? 1)) refuse("shortestSide", "an integer above 0", shortestSide);
  const goals: Pair = shortestSide ? [shortestSide, shortestSide] : lengths;
  fit = shortestSide
    ? oneOf("fit, with shortestSide,", fit, ["cover"])
    : oneOf("fit", fit, ["stretch", "cover", "letterbox"]);
  const isCover = fit === "cover";
  // The side that meets its goal exactly, and so sets the scale of both.
  const leading = goals[0] * sides[1] > goals[1] * sides[0] === isCover ? 0 : 1;
  return sides.map((from, i) => {
    const exact = (from * goals[leading]) / sides[leading];
    // Classifiers' pipelines round down, and detectors' to the nearest.
    const fitted = isCover ? Math.floor(exact) : Math.round(exact) || 1;
    const resized = fit === "stretch" ? (goals[i] as number) : fitted;
    const length = size ? (lengths[i] as number) : resized;
    return { from, resized, length, start: Math.trunc((resized - length) / 2) || 0 };
  }) as [Axis, Axis];
}

function convert(picture: RawPixels, options: Options): ImageTensor<"float32" | "uint8"> {
  const type = oneOf("type", options.type, ["float32", "uint8"]);
  const isPlanar = oneOf("layout", options.layout, ["nchw", "nhwc"]) === "nchw";
  const channels = oneOf("channels", options.channels, ["rgb", "bgr", "rgba", "gray"]);
  const filter = oneOf("resample", options.resample, ["bilinear", "bicubic", "nearest"]);
  const background = numbers("background", options.background ?? 0, 3, "0 to 255", isByte);
  const bytes = bytesOf(channels === "gray" ? "r" : channels);
  const terms = normalization(options, bytes.length, type === "uint8" ? 1 : 1 / 255);
  if (type === "uint8" && terms.some(([factor, offset]) => factor !== 1 || offset !== 0))
    refuse("type, with scale, mean or std,", '"float32"', type);

  let rgba = toRgba(picture);
  const { width, height } = picture;
  const [down, across] = axesOf([height, width], options);
  const area = down.length * across.length;
  const data = new (type === "uint8" ? Uint8Array : Float32Array)(bytes.length * area);
  if (channels !== "rgba") blend(rgba, background);
  for (const axis of [across, down]) rgba = resampleRows(rgba, axis, filter, background);
  if (channels === "gray") toGray(rgba);
  const step = isPlanar ? 1 : bytes.length;
  for (const [c, [factor, offset]] of terms.entries()) {
    const first = isPlanar ? c * area : c;
    const byte = bytes[c] as number;
    for (let i = 0; i < area; i++)
      data[first + i * step] = (rgba[4 * i + byte] as number) * factor + offset;
  }

  const scaleX = width / across.resized;
  const scaleY = height / down.resized;
  const sides = [down.length, across.length];
  return {
    type,
    shape: isPlanar ? [1, bytes.length, ...sides] : [1, ...sides, bytes.length],
    data,
    imageSize: { width, height },
    region: {
      x: across.start * scaleX,
      y: down.start * scaleY,
      width: across.length * scaleX,
      height: down.length * scaleY,
      scaleX,
      scaleY,
    },
  };
}

/** Puts the luma of ITU-R BT.601 in place of red. */
function toGray(rgba: Uint8ClampedArray): void {
  for (let i = 0; i < rgba.length; i += 4)
    rgba[i] =
      0.299 * (rgba[i] as number) +
      0.587 * (rgba[i + 1] as number) +
      0.114 * (rgba[i + 2] as number);
}

/** Resizes and normalizes a picture into a model's input, a batch of one. */
export async function imageToTensor<Type extends "float32" | "uint8" = "float32">(
  source: ImageSource,
  options: ImageTensorOptions<Type> = {},
): Promise<ImageTensor<Type>> {
  checkNames(options);
  // Raw pixels are read before this returns, so the caller may reuse their buffer at once.
  const picture = Object(source).data ? (source as RawPixels) : await decode(source);
  try {
    return convert(picture, options) as ImageTensor<Type>;
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
    throw new FourlaneError("outOfMemory", reasonOf(cause), { cause });
  }
}

/**
 * Maps points from a tensor's pixels to its picture's. They are a flat list of x and y in turn, so a
 * box is `[left, top, right, bottom]`.
 */
export function pointsToImage(
  tensor: { readonly region: ImageRegion },
  points: ArrayLike<number>,
): number[] {
  const { x, y, scaleX, scaleY } =
    tensor?.region ?? refuse("the tensor", "from imageToTensor", tensor);
  if (points?.length % 2 !== 0 || Object(points[0]) === points[0])
    refuse("the points", "a flat list of x and y", points);
  return Array.from(points, (value, i) => (i % 2 ? y + value * scaleY : x + value * scaleX));
}
