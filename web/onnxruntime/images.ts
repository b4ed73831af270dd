// Tensor's methods for images. Where onnxruntime's code and its documentation differ, a result that
// programs can have relied on is kept, and the documentation decides the rest.

import { FourlaneError } from "../base/errors.ts";
import { described, reasonOf, shapeText, tagOf } from "../base/messages.ts";
import type { TensorFromUrlOptions, TensorToImageDataOptions } from "./image_options.ts";

interface Elements {
  readonly data: ArrayLike<unknown>;
  readonly dims: readonly number[];
}

function checked(name: string, value: string, choices: RegExp): string {
  if (choices.test(value)) return value;
  throw new FourlaneError("badInput", `${name} cannot be ${described(value)}`);
}

/** Gives the host's failure, such as a tainted canvas, the class that programs expect. */
function failed(cause: unknown): never {
  if (cause instanceof FourlaneError) throw cause;
  throw new FourlaneError("badInput", `could not convert the image: ${reasonOf(cause)}`, { cause });
}

/** Pairs each byte of `area` RGBA pixels with its element of a tensor of `count` channels. */
function forEachByte(
  { format = "RGB", tensorLayout = "NCHW", norm }: TensorToImageDataOptions,
  area: number,
  count: number,
  visit: (byte: number, element: number, bias: number, mean: number | undefined) => void,
): void {
  const isPlanar = checked("tensorLayout", tensorLayout, /^N(CHW|HWC)$/) === "NCHW";
  for (const [c, letter] of [...checked("the format", format, /^(RGBA?|BGR|RBG)$/)].entries()) {
    const byte = "RGBA".indexOf(letter);
    // A list is in the order of RGBA, whatever the format.
    const [bias = 0, mean] = [norm?.bias, norm?.mean].map((x) =>
      typeof x === "object" ? x[byte] : x,
    );
    const channel = c % count;
    for (let i = 0; i < area; i++)
      visit(4 * i + byte, isPlanar ? channel * area + i : i * count + channel, bias, mean);
  }
}

async function pixelsOf(
  given: unknown,
  options: TensorFromUrlOptions,
): Promise<Pick<ImageData, "data" | "width" | "height">> {
  const image = (
    typeof given === "string"
      ? Object.assign(new Image(), { crossOrigin: "anonymous", src: given })
      : given
  ) as HTMLImageElement & ImageData;
  if (image.complete === false || image.naturalWidth === 0) {
    // A lazy image that is out of sight would never load.
    image.loading = "eager";
    await image.decode();
  }
  const { resizedWidth: width = image.width, resizedHeight: height = image.height } = options;
  // A copy, since the caller may put the next frame there without awaiting this one.
  if (width === image.width && image.data?.length === 4 * width * height)
    return { data: image.data.slice(), width, height };
  const context = new OffscreenCanvas(width, height).getContext(
    "2d",
  ) as OffscreenCanvasRenderingContext2D;
  context.imageSmoothingQuality = "high";
  context.drawImage(image.data ? await createImageBitmap(image) : image, 0, 0, width, height);
  const pixels = context.getImageData(0, 0, width, height);
  // A canvas over the browser's limit reads as transparent.
  return context.isContextLost?.() ? failed("too large") : pixels;
}

export async function elementsOfImage(
  image: unknown,
  options: TensorFromUrlOptions = {},
): Promise<[Float32Array | Uint8Array, number[]]> {
  const { data: rgba, width, height } = await pixelsOf(image, options).catch(failed);
  // onnxruntime keeps the alpha of an element, and of nothing else.
  const format = options.tensorFormat ?? (tagOf(image) === "HTMLImageElement" ? "RGBA" : "RGB");
  const isBytes =
    checked("dataType", options.dataType ?? "float32", /^(float32|uint8)$/) === "uint8";
  const count = format.length;
  const data = new (isBytes ? Uint8Array : Float32Array)(count * width * height);
  forEachByte({ ...options, format }, width * height, count, (byte, element, bias, mean = 255) => {
    data[element] = isBytes ? (rgba[byte] as number) : ((rgba[byte] as number) + bias) / mean;
  });
  return [
    data,
    options.tensorLayout === "NHWC" ? [1, height, width, count] : [1, count, height, width],
  ];
}

export function imageDataOf(
  { data, dims }: Elements,
  options: TensorToImageDataOptions = {},
): ImageData {
  const axes = options.tensorLayout === "NHWC" ? [3, 1, 2] : [1, 2, 3];
  const [count, height, width] = axes.map((axis) => dims[axis]) as [number, number, number];
  // Without a format, one channel is gray and a fourth is left out.
  if (dims.length !== 4 || !(options.format ? [options.format.length] : [1, 3, 4]).includes(count))
    throw new FourlaneError("badShape", `dims ${shapeText(dims)} do not fit the image's format`);
  try {
    const image = new ImageData(width, height);
    const rgba = image.data.fill(255);
    forEachByte(options, width * height, count, (byte, element, bias, mean = 255) => {
      rgba[byte] = (Number(data[element]) - bias) * mean;
    });
    return image;
  } catch (cause) {
    return failed(cause);
  }
}

export function dataUrlOf(image: ImageData): string {
  try {
    const { width, height } = image;
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    return canvas.toDataURL();
  } catch (cause) {
    return failed(cause);
  }
}
