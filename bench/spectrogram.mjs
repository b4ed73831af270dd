// Compares speech by its spectrogram. No two engines give Kokoro's samples alike: it feeds the phase
// of a spectrum to a convolution, and near 0 rounding noise decides that. In int8, the duration of a
// phoneme may also round the other way, which moves all that follows by 600 samples.

/** @typedef {import("../tests/models/engines.mjs").Tensor} Tensor */

const frameLength = 256;
const hop = 64;
/** How many hops a frame may have moved. */
const mostShift = 16;

/** The magnitudes of each frame, under a Hann window. @param {Tensor} audio */
function spectrogramOf({ data }) {
  const angles = Array.from({ length: frameLength }, (_, i) => (2 * Math.PI * i) / frameLength);
  const [cosines, sines] = [angles.map(Math.cos), angles.map(Math.sin)];
  return Array.from({ length: (data.length - frameLength) / hop + 1 }, (_, frame) => {
    const samples = cosines.map((cosine, i) => (1 - cosine) * Number(data[frame * hop + i]));
    return Array.from({ length: frameLength / 2 + 1 }, (_, bin) => {
      /** @param {number[]} wave */
      const sumWith = (wave) =>
        samples.reduce((sum, sample, i) => sum + sample * wave[(i * bin) % frameLength], 0);
      return Math.hypot(sumWith(cosines), sumWith(sines));
    });
  });
}

/**
 * The norm of the frames' differences, each from the most similar of the `others` near it.
 * @param {number[][]} frames
 * @param {number[][]} others
 */
function distanceBetween(frames, others) {
  const distances = frames.map((frame, i) => {
    const near = others.slice(Math.max(0, i - mostShift), i + mostShift + 1);
    return Math.min(...near.map((other) => Math.hypot(...frame.map((x, bin) => x - other[bin]))));
  });
  return Math.hypot(...distances);
}

/**
 * Throws unless the spectrograms differ by at most `tolerance` of the expected one's norm, and
 * returns that share. It is infinite if one is longer than a shift explains.
 * @param {Tensor} actual
 * @param {Tensor} expected
 * @param {number} tolerance
 */
export function compareSpectrograms(actual, expected, tolerance) {
  const [got, wanted] = [actual, expected].map(spectrogramOf);
  const norm = Math.hypot(...wanted.map((frame) => Math.hypot(...frame)));
  const distance = Math.max(distanceBetween(got, wanted), distanceBetween(wanted, got)) / norm;
  // NaN fails, and so does a silent reference.
  if (distance <= tolerance) return distance;
  throw new Error(`the spectrograms differ by ${distance}, but may by only ${tolerance}`);
}
