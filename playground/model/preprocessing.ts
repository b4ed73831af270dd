// Turns the user's picture into a model's input.
import type { DeclaredTensor } from "fourlane";
import { imageToTensor, tensorToImageData } from "fourlane/image";
import { quoted } from "../../web/base/messages.ts";
import { isFloat, shapeOf } from "../../web/tools/samples.ts";
import { type ImageAxes, imageAxes } from "./sizes.ts";

/** The keys are the values of the page's options. */
const ranges = {
  imagenet: { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] },
  clip: { mean: [0.48145466, 0.4578275, 0.40821073], std: [0.26862954, 0.26130258, 0.27577711] },
  unit: {},
  signed: { mean: 0.5, std: 0.5 },
  bytes: { scale: 1 },
};

export interface Picture {
  file: File;
  /** The name of the input that takes it. */
  input: string;
  /** "crop" is the usual test of ImageNet: for 224 pixels, the centre of 256. */
  fit: "crop" | "cover" | "stretch" | "letterbox";
  range: keyof typeof ranges;
  order: "rgb" | "bgr";
}

export interface Prepared {
  /** It has the picture in each place of the batch, and is yet to get the input's type. */
  tensor: { shape: number[]; data: Float32Array };
  /** What the model gets to see. */
  seen: ImageData;
}

export async function prepare(
  { file, fit, range, order }: Picture,
  input: DeclaredTensor,
  sizes: ReadonlyMap<string, number>,
): Promise<Prepared> {
  const shape = shapeOf(input, sizes);
  const axes = imageAxes(input) as ImageAxes;
  const size = [shape[axes.height], shape[axes.width]] as [number, number];
  const count = shape[axes.channels] as number;
  const channels = ({ 1: "gray", 3: order, 4: "rgba" } as const)[count];
  if (!channels) throw new Error(`a picture has 1, 3 or 4 channels, but not ${count}`);
  const format = { layout: axes.layout, channels, ...ranges[range] };
  const resizing =
    fit === "crop" ? { shortestSide: Math.round(Math.max(...size) / 0.875) } : { fit };
  const one = await imageToTensor(file, { size, ...resizing, ...format }).catch((error: Error) => {
    throw new Error(`${quoted(file.name)} cannot be used: ${error.message}`);
  });
  const data = new Float32Array(shape.reduce((a, b) => a * b));
  for (let at = 0; at < data.length; at += one.data.length) data.set(one.data, at);
  // Resizing leaves fractions, which an input of integers refuses.
  const tensor = { shape, data: isFloat(input) ? data : data.map(Math.round) };
  return { tensor, seen: tensorToImageData(one, format) };
}
