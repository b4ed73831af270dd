/** @typedef {import("./engines.mjs").Tensor} Tensor */

const floatTolerance = 1e-3;

/**
 * The largest element less the smallest, or NaN if there is one.
 * @param {Tensor} tensor
 */
export function rangeOf({ data }) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of data) {
    low = Math.min(low, Number(value));
    high = Math.max(high, Number(value));
  }
  return high - low;
}

/** @param {Tensor} tensor */
const describe = ({ type, shape, data }) => `${type}[${shape}] of ${data.length} elements`;

/** @param {string} name @param {Tensor} actual @param {Tensor} expected @param {number} tolerance */
function errorOf(name, actual, expected, tolerance) {
  if (describe(actual) !== describe(expected)) {
    throw new Error(`${name} is ${describe(actual)}, but should be ${describe(expected)}`);
  }
  // A lone value has no range, so its own size stands in.
  const range = expected.data.length === 1 ? Math.abs(Number(expected.data[0])) : rangeOf(expected);
  if (!(range > 0 && range < Infinity)) {
    throw new Error(`the reference for ${name} has the range ${range}, which proves nothing`);
  }
  let worst = 0;
  for (let i = 0; i < expected.data.length; i++) {
    const error = Math.abs(Number(actual.data[i]) - Number(expected.data[i])) / range;
    // Negated, so that NaN fails.
    if (!(error <= tolerance)) {
      const values = `${actual.data[i]}, but should be ${expected.data[i]}`;
      throw new Error(`${name}[${i}] is ${values} within ${tolerance} of the range ${range}`);
    }
    worst = Math.max(worst, error);
  }
  return worst;
}

/**
 * Throws unless names, types and shapes match, and values do within a share of each output's range.
 * Returns the largest error, as a share of the range.
 * @param {Record<string, Tensor>} actual
 * @param {Record<string, Tensor>} expected
 */
export function compareOutputs(actual, expected, tolerance = floatTolerance) {
  const [got, wanted] = [actual, expected].map((outputs) => Object.keys(outputs).sort().join());
  if (!wanted || got !== wanted) throw new Error(`the outputs are [${got}], not [${wanted}]`);
  return Math.max(
    ...Object.keys(expected).map((key) => errorOf(key, actual[key], expected[key], tolerance)),
  );
}
