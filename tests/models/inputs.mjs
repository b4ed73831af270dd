// Repeatable inputs that make each model do its real work.
/** @typedef {import("./engines.mjs").Tensors} Tensors */

/**
 * Numbers in [-1, 1), the same for a seed on every host.
 * @param {number} seed
 */
export function randomNumbers(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return state / 2 ** 31;
  };
}

/**
 * @param {number[]} shape
 * @param {Float32Array} data
 * @returns {import("fourlane").PlainTensor<"float32">}
 */
export const floats = (shape, data) => ({ type: "float32", shape, data });

/**
 * @param {number[]} shape
 * @param {number[]} values
 * @returns {import("fourlane").PlainTensor<"int64">}
 */
export const integers = (shape, values) => ({
  type: "int64",
  shape,
  data: BigInt64Array.from(values, BigInt),
});

/** @param {number[]} shape */
export function noise(...shape) {
  const length = shape.reduce((product, size) => product * size, 1);
  return floats(shape, Float32Array.from({ length }, randomNumbers(length)));
}

/**
 * BERT's inputs for sentences of these lengths, padded to the longest.
 * @param {number[]} lengths
 * @returns {Tensors}
 */
export function sentences(...lengths) {
  const [padding, first, last] = [0, 101, 102];
  const width = Math.max(...lengths);
  const random = randomNumbers(width);
  const ids = lengths.flatMap((length) =>
    Array.from({ length: width }, (_, i) => {
      if (i >= length) return padding;
      if (i === 0) return first;
      return i === length - 1 ? last : Math.round(15000 + 13000 * random());
    }),
  );
  const shape = [lengths.length, width];
  const mask = ids.map((id) => Number(id !== padding));
  const secondHalf = mask.map((isWord, i) => (i % width >= width / 2 ? isWord : 0));
  return {
    input_ids: integers(shape, ids),
    attention_mask: integers(shape, mask),
    token_type_ids: integers(shape, secondHalf),
  };
}

/** The three formants of "a", "i", "o", "e" and "u", in Hz. */
const vowels = [
  [730, 1090, 2440],
  [270, 2290, 3010],
  [570, 840, 2410],
  [530, 1840, 2480],
  [300, 870, 2240],
];

/**
 * Syllables and pauses: a pulse train of gliding pitch, through the resonances of vowels.
 * @param {number} length
 * @param {number} rate
 */
export function speech(length, rate) {
  const random = randomNumbers(1);
  const resonators = vowels[0].map(() => ({ last: 0, beforeLast: 0 }));
  const damping = Math.exp((-Math.PI * 90) / rate);
  let phase = 0;
  let source = 0;
  return Float32Array.from({ length }, (_, i) => {
    const time = i / rate;
    const syllable = Math.floor(time * 5);
    const progress = time * 5 - syllable;
    phase += (125 + 30 * Math.sin(time * 7) + 10 * random()) / rate;
    source = 0.9 * source + Math.floor(phase) + 0.01 * random();
    phase %= 1;
    let sample = source;
    resonators.forEach((resonator, k) => {
      const [from, to] = [syllable, syllable + 1].map((n) => vowels[n % vowels.length][k]);
      const a = 2 * damping * Math.cos((2 * Math.PI * (from + (to - from) * progress ** 3)) / rate);
      const b = -(damping ** 2);
      sample = (1 - a - b) * sample + a * resonator.last + b * resonator.beforeLast;
      resonator.beforeLast = resonator.last;
      resonator.last = sample;
    });
    const isPause = syllable % 9 < 2 || syllable % 9 > 6;
    return (isPause ? 0 : 0.2 * sample * Math.sin(Math.PI * progress)) + 0.001 * random();
  });
}

/**
 * Silero's inputs for one frame.
 * @param {Float32Array} samples
 * @param {number} rate
 * @param {import("fourlane").PlainTensor} [state]
 * @returns {Tensors}
 */
export function audioFrame(samples, rate, state = floats([2, 1, 128], new Float32Array(256))) {
  return { input: floats([1, samples.length], samples), state, sr: integers([], [rate]) };
}

/** "FOURLANE " in 5x7 dots. Each number is a column, with its top in the lowest bit. */
const letters = [
  [0x7f, 0x09, 0x09, 0x09, 0x01],
  [0x3e, 0x41, 0x41, 0x41, 0x3e],
  [0x3f, 0x40, 0x40, 0x40, 0x3f],
  [0x7f, 0x09, 0x19, 0x29, 0x46],
  [0x7f, 0x40, 0x40, 0x40, 0x40],
  [0x7e, 0x11, 0x11, 0x11, 0x7e],
  [0x7f, 0x04, 0x08, 0x10, 0x7f],
  [0x7f, 0x49, 0x49, 0x49, 0x41],
  [],
];

/**
 * Images of dark lines of text on grainy paper.
 * @param {number} batch
 * @param {number} height
 * @param {number} width
 */
export function printedText(batch, height, width) {
  const [dotSize, cellWidth, cellHeight, margin] = [4, 6, 16, 3];
  const random = randomNumbers(2);
  const pixels = Float32Array.from({ length: batch * 3 * height * width }, (_, i) => {
    const image = Math.floor(i / (3 * height * width));
    const x = Math.floor((i % width) / dotSize) - margin;
    const y = Math.floor((Math.floor(i / width) % height) / dotSize) - margin;
    const place = Math.floor(x / cellWidth) + 2 * Math.floor(y / cellHeight) + image;
    const column = x < 0 || y < 0 ? 0 : (letters[place % letters.length][x % cellWidth] ?? 0);
    return ((column >> (y % cellHeight)) & 1 ? -0.8 : 0.9) + 0.05 * random();
  });
  return floats([batch, 3, height, width], pixels);
}
