// Gets the pixels of a picture, with four bytes for each.

import { FourlaneError } from "../base/errors.ts";
import type { HostType } from "../base/host.ts";
import { described, reasonOf, tagOf } from "../base/messages.ts";
import { isSide, refuse } from "./options.ts";

/** Rows of gray, RGB or RGBA pixels, from the top and without padding. An `ImageData` is one. */
export interface RawPixels {
  /** Its length tells whether a pixel has 1, 3 or 4 bytes. */
  readonly data: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
}

/** A picture. All but raw pixels need a browser, which decodes them. */
export type ImageSource =
  | RawPixels
  | HostType<"Blob">
  | HostType<"HTMLCanvasElement">
  | HostType<"HTMLImageElement">
  | HostType<"HTMLVideoElement">
  | HostType<"ImageBitmap">
  | HostType<"ImageData">
  | HostType<"OffscreenCanvas">
  | HostType<"VideoFrame">;

export async function decode(source: unknown): Promise<RawPixels> {
  if (!globalThis.OffscreenCanvas)
    refuse("the picture", "{ data, width, height } in a host without a canvas", source);
  const element = source as HTMLImageElement & HTMLVideoElement;
  let bitmap: ImageBitmap | undefined;
  try {
    if (element?.readyState < 2) throw new Error("it has no frame. Await its play()");
    if (element?.complete === false) {
      // A lazy image that is out of sight would never load.
      element.loading = "eager";
      await element.decode();
    }
    // Models are trained on a file's own numbers: Pillow and OpenCV ignore its colour profile.
    bitmap = await createImageBitmap(element, { colorSpaceConversion: "none" });
    const { width, height } = bitmap;
    const context = new OffscreenCanvas(width, height).getContext("2d", {
      willReadFrequently: true,
    }) as OffscreenCanvasRenderingContext2D;
    context.drawImage(bitmap, 0, 0);
    const pixels = context.getImageData(0, 0, width, height);
    // A canvas over the browser's limit reads as transparent.
    if (context.isContextLost?.()) throw new Error("it is too large");
    return pixels;
  } catch (cause) {
    const reason =
      (cause as Error).name === "SecurityError"
        ? "it is from another origin, and must have CORS and crossOrigin"
        : reasonOf(cause);
    const what = (source as File | undefined)?.name || source;
    throw new FourlaneError("badInput", `could not read ${described(what)}: ${reason}`, { cause });
  } finally {
    bitmap?.close();
  }
}

/** RGBA pixels that are the caller's to change. */
export function toRgba({ data, width, height }: RawPixels): Uint8ClampedArray {
  if (!/^Uint8/.test(tagOf(data))) refuse("data", "a Uint8Array", data, "badType");
  if (!isSide(width) || !isSide(height))
    refuse("[width, height]", "integers above 0", [width, height], "badShape");
  const count = width * height;
  const step = data.length / count;
  if (step === 4) return new Uint8ClampedArray(data);
  if (step !== 1 && step !== 3)
    refuse("data.length", `1, 3 or 4 times ${count}`, data.length, "badShape");
  const rgba = new Uint8ClampedArray(4 * count).fill(255);
  for (let c = 0; c < 3; c++)
    for (let i = 0; i < count; i++) rgba[4 * i + c] = data[step * i + (c % step)] as number;
  return rgba;
}

/** Blends the colours with the background, and leaves alpha as it is. */
export function blend(rgba: Uint8ClampedArray, background: readonly number[]): void {
  for (let i = 0; i < rgba.length; i += 4) {
    const alpha = rgba[i + 3] as number;
    for (let c = 0; alpha < 255 && c < 3; c++)
      rgba[i + c] =
        ((rgba[i + c] as number) * alpha + (background[c] as number) * (255 - alpha)) / 255;
  }
}
