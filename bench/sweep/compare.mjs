// Compares Fourlane's results with the peer's, since the time of a wrong answer means nothing.

/**
 * @typedef {import("../../tests/models/engines.mjs").Tensor} Tensor
 * @typedef {import("../../tests/models/engines.mjs").Tensors} Tensors
 * @typedef {ArrayLike<number | bigint>} Values
 */

/**
 * A float may differ by this share of its own magnitude plus the mean magnitude of its tensor. The
 * mean allows for sums that cancel. The other types must be equal.
 * @type {Record<string, number | undefined>}
 */
const tolerances = { float16: 2e-3, float32: 1e-4, float64: 1e-10 };

/**
 * Where the peer is less exact than that, a case has a share of its own, or an absolute `slack`.
 * The first that matches counts. For floats, spot checks in float64 agree with Fourlane.
 * @type {{ names: RegExp, share?: number, slack?: number }[]}
 */
const exceptions = [
  // The peer's error grows with a length that is not a power of two, to 17% at 100,003.
  { names: /^DFT-prime-k10/, share: 0.3 },
  { names: /^DFT-prime-k01/, share: 2e-2 },
  { names: /^(DFT-40|STFT-40|STFT-audio)/, share: 1e-3 },
  // The peer cuts interpolated bytes towards zero, and Fourlane rounds them.
  { names: /^Resize-(linear|img2000)-u8/, slack: 1 },
  // The peer finds its source positions in float32, which loses bits on a long axis.
  { names: /^Resize-(linear|cubic|down|thin|img2000)/, share: 2e-3 },
  // The peer adds four million equal floats in order, and so gives 0.096 for the mean of 0.1.
  { names: /^AveragePool-img2000/, share: 3e-2 },
  // These apply Tanh to its own result up to 100,000 times, and the peer's error adds up.
  { names: /^loop-(scan|if)-/, share: 5e-3 },
];

/** @param {Tensor} tensor @returns {Values} */
function valuesOf({ type, data }) {
  if (type !== "float16" || !(data instanceof Uint16Array)) return data;
  return new (Object(globalThis).Float16Array)(data.buffer, data.byteOffset, data.length);
}

/** @param {Values} values */
function meanMagnitude(values) {
  let sum = 0;
  for (let i = 0; i < values.length; i++) {
    const value = Number(values[i]);
    if (Number.isFinite(value)) sum += Math.abs(value);
  }
  return sum / values.length;
}

/** @param {Values} ours @param {Values} theirs @param {number} share @param {number} slack */
function elementDifference(ours, theirs, share, slack) {
  const floor = share > 0 ? slack + share * meanMagnitude(theirs) : slack;
  for (let i = 0; i < theirs.length; i++) {
    if (ours[i] === theirs[i] || Object.is(ours[i], theirs[i])) continue;
    const expected = Number(theirs[i]);
    const error = Math.abs(Number(ours[i]) - expected);
    const allowed = floor + share * Math.abs(expected);
    if (!(allowed > 0 && Number.isFinite(error) && error <= allowed))
      return `has ${ours[i]} at ${i}, where the peer has ${theirs[i]}`;
  }
}

/**
 * By the test of Kolmogorov and Smirnov, which here fails two samples of one distribution once in
 * a billion times.
 * @param {Float64Array} ours
 * @param {Float64Array} theirs As many. Both are sorted in place.
 */
function distributionDifference(ours, theirs) {
  if (!ours.every(Number.isFinite)) return "has a value that cannot be drawn";
  ours.sort();
  theirs.sort();
  const lead = Math.ceil(Math.sqrt(Math.log(2e9) * ours.length));
  for (let i = 0; i + lead < ours.length; i++) {
    if (ours[i + lead] < theirs[i] || theirs[i + lead] < ours[i])
      return `has another distribution than the peer's, near ${ours[i]}`;
  }
}

/** @param {string} name @param {Tensors} feeds @param {Tensor} ours @param {Tensor} theirs */
function tensorDifference(name, feeds, ours, theirs) {
  const [found, expected] = [ours, theirs].map(({ type, shape }) => `${type}[${shape}]`);
  if (found !== expected) return `is ${found}, where the peer's is ${expected}`;
  if (/^(Random|Multinomial)/.test(name)) {
    // Classes are in no order, so it is their logits that show how they were drawn.
    const logits = name.startsWith("Multinomial") ? valuesOf(feeds.x0) : undefined;
    /** @param {Tensor} tensor */
    const draws = (tensor) =>
      Float64Array.from(valuesOf(tensor), (value) =>
        Number(logits ? logits[Number(value)] : value),
      );
    return distributionDifference(draws(ours), draws(theirs));
  }
  const { share = tolerances[theirs.type] ?? 0, slack = 0 } =
    exceptions.find(({ names }) => names.test(name)) ?? {};
  return elementDifference(valuesOf(ours), valuesOf(theirs), share, slack);
}

/**
 * Describes the first difference between the outputs of the case `name`, if there is one.
 * @param {string} name
 * @param {Tensors} feeds
 * @param {Tensors} ours
 * @param {Tensors} theirs
 */
export function firstDifference(name, feeds, ours, theirs) {
  for (const [output, expected] of Object.entries(theirs)) {
    if (!Object.hasOwn(ours, output)) return `${output} is missing`;
    const difference = tensorDifference(name, feeds, ours[output], expected);
    if (difference) return `${output} ${difference}`;
  }
}
