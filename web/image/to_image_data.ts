import type { HostType } from "../base/host.ts";
import { tagOf } from "../base/messages.ts";
import {
  bytesOf,
  checkNames,
  type ImageDataOptions,
  isByte,
  isSide,
  normalization,
  numbers,
  oneOf,
  refuse,
} from "./options.ts";

/** A tensor of Fourlane's, or of onnxruntime's. */
export interface PictureTensor {
  readonly data: ArrayLike<unknown>;
  readonly type?: string | undefined;
  /** `[height, width]`, or three axes in the order of `layout`, with or without a batch of one. */
  readonly shape?: readonly number[] | undefined;
  /** Another name for `shape`. */
  readonly dims?: readonly number[] | undefined;
}

/** By the number of channels. */
const channelNames: Record<number, string[]> = {
  1: ["gray", "alpha"],
  3: ["rgb", "bgr"],
  4: ["rgba"],
};

/**
 * Turns a picture or a mask back into pixels, and undoes the normalization that the options name.
 * By default floats run from 0 to 1, and integers to 255. Where the host has no `ImageData`, the
 * result is a plain object with the same fields.
 */
export function tensorToImageData(
  tensor: PictureTensor,
  options: ImageDataOptions = {},
): HostType<"ImageData", { data: Uint8ClampedArray; width: number; height: number }> {
  checkNames(options);
  const { data, dims, shape = dims, type = tagOf(data) } = Object(tensor);
  // Half floats in a Uint16Array are bits, as are the smaller floats.
  if (!data?.length || type === "string" || (/float/.test(type) && /int/i.test(tagOf(data))))
    refuse("the tensor's data", "a Float32Array or integers", data, "badType");
  const layout = oneOf("layout", options.layout, ["nchw", "nhwc"]);
  const isPlanar = layout === "nchw";
  const sizes: number[] = Array.from(shape ?? []);
  if (sizes.length === 2) sizes.splice(isPlanar ? 0 : 2, 0, 1);
  if (sizes.length === 4 && sizes[0] === 1) sizes.shift();
  const count = (isPlanar ? sizes.shift() : sizes.pop()) as number;
  const [height, width] = sizes as [number, number];
  const area = height * width;
  const { colors } = options;
  const names = channelNames[count] as string[];
  const isPicture = sizes.length === 2 && sizes.every(isSide) && count * area === data.length;
  if (!isPicture || !(colors || names)) {
    const expected = `one picture of ${data.length} elements, with 1, 3 or 4 channels in layout "${layout}"`;
    refuse("the tensor's shape", expected, shape, "badShape");
  }

  const at = (i: number, c: number) => Number(data[isPlanar ? c * area + i : i * count + c]);
  const rgba = new Uint8ClampedArray(4 * area).fill(255);
  if (colors) {
    const palette = Array.from(colors, (color) =>
      numbers("a colour", color, color?.length === 4 ? 4 : 3, "0 to 255", isByte),
    );
    for (let i = 0; i < area; i++) {
      let label = count > 1 ? 0 : Math.round(at(i, 0));
      for (let c = 1; c < count; c++) if (at(i, c) > at(i, label)) label = c;
      rgba.set(palette[label] ?? refuse("a class", "an index of colors", label, "badLabel"), 4 * i);
    }
  } else {
    const channels = oneOf("channels", options.channels, names);
    const terms = normalization(options, count, /int/i.test(type) ? 1 : 1 / 255);
    const bytes = bytesOf(channels === "gray" ? "rgb" : channels === "alpha" ? "a" : channels);
    for (const [c, byte] of bytes.entries()) {
      const [factor, offset] = terms[c % count] as [number, number];
      for (let i = 0; i < area; i++) rgba[4 * i + byte] = (at(i, c % count) - offset) / factor;
    }
  }
  return globalThis.ImageData
    ? new ImageData(rgba, width, height)
    : ({ data: rgba, width, height } as ImageData);
}
