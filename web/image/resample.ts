// Resizes as Pillow does: along rows and then along columns, in integers, with a filter that
// widens as the picture shrinks.

/** Pillow's weights have this many bits after the point. */
const fractionBits = 22;
const half = 1 << (fractionBits - 1);

/** Each is the filter's radius, and its weight at a distance within that. */
const filters = {
  bilinear: [1, (x: number) => 1 - x],
  bicubic: [
    2,
    (x: number) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) / -2),
  ],
  nearest: [0, () => 1],
} as const;

export type Filter = keyof typeof filters;

/** A side of `from` pixels is resized to `resized`, of which `length` are taken from `start` on. */
export interface Axis {
  from: number;
  resized: number;
  /** Negative where there is padding. */
  start: number;
  length: number;
}

/** The first pixel that counts toward a place of the resized side, and the weights from there on. */
function tapsAt(place: number, { from, resized }: Axis, filter: Filter): [number, Int32Array] {
  const [radius, weightAt] = filters[filter];
  const scale = from / resized;
  const centre = (place + 0.5) * scale;
  if (radius === 0) {
    // Pillow adds the steps up, and their rounding decides between two pixels that are as near.
    let sum = scale / 2;
    for (let i = 0; i < place; i++) sum += scale;
    return [Math.floor(sum), new Int32Array([2 * half])];
  }
  const spread = Math.max(scale, 1);
  const first = Math.max(Math.floor(centre - radius * spread + 0.5), 0);
  const end = Math.min(Math.floor(centre + radius * spread + 0.5), from);
  const weights: number[] = [];
  let total = 0;
  for (let i = first; i < end; i++) {
    const weight = weightAt(Math.abs(i - centre + 0.5) / spread);
    weights.push(weight);
    total += weight;
  }
  return [first, new Int32Array(weights.map((weight) => Math.round((weight / total) * 2 * half)))];
}

/** Resizes each row of RGBA pixels, and transposes, so that a second call does the columns. */
export function resampleRows(
  rgba: Uint8ClampedArray,
  axis: Axis,
  filter: Filter,
  padding: readonly number[],
): Uint8ClampedArray {
  const { from, resized, start, length } = axis;
  const rows = rgba.length / 4 / from;
  const pixels = new Int32Array(rgba.buffer);
  const result = new Uint8ClampedArray(4 * length * rows);
  const taps = Array.from({ length }, (_, x) =>
    x + start >= 0 && x + start < resized ? tapsAt(x + start, axis, filter) : undefined,
  );
  for (let row = 0; row < rows; row++) {
    for (let x = 0; x < length; x++) {
      const to = 4 * (x * rows + row);
      const tap = taps[x];
      if (!tap) {
        for (let c = 0; c < 4; c++) result[to + c] = padding[c] ?? 0;
        continue;
      }
      const first = row * from + tap[0];
      const weights = tap[1];
      let red = half;
      let green = half;
      let blue = half;
      let alpha = half;
      for (let i = 0; i < weights.length; i++) {
        const pixel = pixels[first + i] as number;
        const weight = weights[i] as number;
        red = (red + Math.imul(pixel & 255, weight)) | 0;
        green = (green + Math.imul((pixel >> 8) & 255, weight)) | 0;
        blue = (blue + Math.imul((pixel >> 16) & 255, weight)) | 0;
        alpha = (alpha + Math.imul(pixel >>> 24, weight)) | 0;
      }
      result[to] = red >> fractionBits;
      result[to + 1] = green >> fractionBits;
      result[to + 2] = blue >> fractionBits;
      result[to + 3] = alpha >> fractionBits;
    }
  }
  return result;
}
