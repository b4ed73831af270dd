// Guesses from their declarations what a model's inputs are.
import type { DeclaredTensor } from "fourlane";
import { axesOf } from "../../web/tools/samples.ts";

/** The axes of an input that holds pictures. */
export interface ImageAxes {
  layout: "nchw" | "nhwc";
  channels: number;
  height: number;
  width: number;
}

const isState = (name: string): boolean => /past|cache|state|^[hc]\d?$/i.test(name);

export function imageAxes({ name, shape, container }: DeclaredTensor): ImageAxes | undefined {
  if (container || !shape || isState(name)) return undefined;
  const [first, middle, last] = [shape.length - 3, shape.length - 2, shape.length - 1];
  const planar = { layout: "nchw", channels: first, height: middle, width: last } as const;
  const interleaved = { layout: "nhwc", height: first, width: middle, channels: last } as const;
  if (shape.length === 3) {
    if (shape[first] === 3) return planar;
    return shape[last] === 3 && /^h(eight)?$/i.test(`${shape[first]}`) ? interleaved : undefined;
  }
  if (shape.length !== 4) return undefined;
  const hasColours = (axis: number): boolean => /^([134]|c)$|channel/i.test(`${shape[axis]}`);
  if (hasColours(first)) return planar;
  if (hasColours(last)) return interleaved;
  return shape.every((size, axis) => axis === 0 || typeof size !== "number") ? planar : undefined;
}

function usualSize(input: DeclaredTensor, axis: number): number {
  const name = `${input.shape?.[axis] ?? ""}`;
  const image = imageAxes(input);
  if (/batch/i.test(name)) return 1;
  // With an empty cache, a mask for "past + sequence" is as long as the sequence.
  if (/past/i.test(name)) return name.includes("+") ? 16 : 0;
  if (axis === image?.channels) return 3;
  if (axis === image?.height || axis === image?.width || /height|width/i.test(name)) return 224;
  if (axis > 0 && /audio|wave|pcm|samples|input_values/i.test(`${input.name} ${name}`))
    return 16000;
  if (/seq|length|token/i.test(name)) return 16;
  const isBatch = axis === 0 && input.shape?.length !== 1;
  return isBatch || isState(input.name) ? 1 : 16;
}

/** For each free size, a value that is usual in such a place. Its first place decides. */
export function usualSizes(inputs: readonly DeclaredTensor[]): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const input of inputs.filter(({ keyType }) => keyType === undefined)) {
    axesOf(input).forEach((size, axis) => {
      if (typeof size === "string" && !sizes.has(size)) sizes.set(size, usualSize(input, axis));
    });
  }
  return sizes;
}
