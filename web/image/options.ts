// The options of both conversions, and their checks.

import { type ErrorCode, FourlaneError } from "../base/errors.ts";
import { described, quoted, quotedList, tagOf } from "../base/messages.ts";

/** How a tensor holds a picture. An element is `(pixel * scale - mean) / std`. */
export interface PixelOptions {
  /** "nchw", the default, is `[1, channels, height, width]`. "nhwc" has the channels last. */
  layout?: "nchw" | "nhwc" | undefined;
  /** By default 1 / 255 for floats, which takes pixels to 0..1. */
  scale?: number | undefined;
  /** One number, or one for each channel in the tensor's order. By default 0. */
  mean?: number | readonly number[] | undefined;
  /** One number, or one for each channel in the tensor's order. By default 1. */
  std?: number | readonly number[] | undefined;
}

/** The options of `imageToTensor`. */
export interface ImageTensorOptions<Type extends "float32" | "uint8" = "float32">
  extends PixelOptions {
  /** The tensor's `[height, width]`, or one number for both. By default, the picture's own. */
  size?: number | readonly number[] | { height: number; width: number } | undefined;
  /**
   * What happens to a picture of other proportions. "stretch", the default, distorts it. "cover"
   * crops it to its centre. "letterbox" centres all of it on `background`.
   */
  fit?: "stretch" | "cover" | "letterbox" | undefined;
  /** In place of `fit`: resizes the shorter side to this, and crops `size` from the centre. */
  shortestSide?: number | undefined;
  /** Pillow's filter of this name. By default "bilinear". */
  resample?: "bilinear" | "bicubic" | "nearest" | undefined;
  /** By default "rgb". */
  channels?: "rgb" | "bgr" | "rgba" | "gray" | undefined;
  /** By default "float32". "uint8" gives the pixels as they are, without `scale`, `mean` or `std`. */
  type?: Type | undefined;
  /**
   * The colour around a letterbox and behind transparent pixels: a gray from 0 to 255, or
   * `[red, green, blue]`. By default black.
   */
  background?: number | readonly number[] | undefined;
}

/** The options of `tensorToImageData`. */
export interface ImageDataOptions extends PixelOptions {
  /** By default "gray", "rgb" or "rgba", by their number. "alpha" makes one channel the opacity. */
  channels?: "rgb" | "bgr" | "rgba" | "gray" | "alpha" | undefined;
  /**
   * Paints a mask, with a `[red, green, blue]` or `[red, green, blue, alpha]` for each class. One
   * channel holds a pixel's class, which is rounded. Of several, the largest gives the class.
   */
  colors?: readonly (readonly number[])[] | undefined;
}

export function refuse(
  subject: string,
  expected: string,
  given: unknown,
  code: ErrorCode = "badInput",
): never {
  const found =
    Array.isArray(given) && given.length < 9
      ? `[${given.map(described).join(", ")}]`
      : described(given);
  throw new FourlaneError(code, `${subject} must be ${expected}, but is ${found}`);
}

export const isSide = (value: unknown): value is number =>
  Number.isInteger(value) && (value as number) > 0;

export const isByte = (value: number): boolean => (value & 255) === value;

/** The first choice is the default. */
export function oneOf<const Choice extends string>(
  name: string,
  given: unknown,
  choices: readonly Choice[],
): Choice {
  const choice = (given ?? choices[0]) as Choice;
  return choices.includes(choice) ? choice : refuse(name, `one of ${quotedList(choices)}`, given);
}

/** Takes a list of `count` numbers, or one that stands for them all. */
export function numbers(
  name: string,
  given: unknown,
  count: number,
  kind = "a number",
  holds: (value: number) => boolean = Number.isFinite,
): number[] {
  const list = Object(given).length ? Array.from(given as number[]) : Array(count).fill(given);
  if (list.length === count && list.every(holds)) return list;
  return refuse(name, `${kind}, or a list of ${count}`, given);
}

/** An element is `pixel * factor + offset`. */
export function normalization(
  { scale, mean, std }: PixelOptions,
  channelCount: number,
  defaultScale: number,
): [factor: number, offset: number][] {
  const positive = (name: string, given: unknown) =>
    numbers(name, given, channelCount, "a number above 0", (x) => Number.isFinite(x) && x > 0);
  const scales = positive("scale", scale ?? defaultScale);
  const means = numbers("mean", mean ?? 0, channelCount);
  return positive("std", std ?? 1).map((divisor, c) => [
    (scales[c] as number) / divisor,
    -(means[c] as number) / divisor,
  ]);
}

/** Grows by each name that has been warned of. One object may serve both conversions. */
const quietNames =
  "background channels colors fit layout mean resample scale shortestSide size std type".split(" ");

export function checkNames(options: object): void {
  if (tagOf(options) !== "Object") refuse("the options", "an object", options);
  for (const name of Object.keys(options)) {
    if (quietNames.includes(name)) continue;
    quietNames.push(name);
    console.warn(`Fourlane has no option ${quoted(name)} for images, and ignores it`);
  }
}

/** Which byte of an RGBA pixel each letter of a name such as "bgr" is. */
export const bytesOf = (letters: string): number[] =>
  Array.from(letters, (letter) => "rgba".indexOf(letter));
