// Compares the outputs of a whole model in int8. A value that rounds the other way moves many in
// the layers after it, so two correct engines can differ by a part of the quantization's own noise.
import { compareOutputs } from "./compare.mjs";

/**
 * @typedef {import("./engines.mjs").Tensor} Tensor
 * @typedef {import("./engines.mjs").Tensors} Tensors
 * @typedef {{ mean: number, largest: number }} Distance Of the elements' absolute differences.
 */

/**
 * No noise excuses an element that is off by more than this share of the range. The noise can be
 * far larger: quantization moves the vectors of MiniLM's padding by half of the range.
 */
const ceiling = 0.1;

/** @param {Tensor} a @param {Tensor} b @returns {Distance} */
function distanceBetween(a, b) {
  if (`${a.shape}` !== `${b.shape}`) throw new Error(`[${a.shape}] is not [${b.shape}]`);
  let sum = 0;
  let largest = 0;
  for (let i = 0; i < a.data.length; i++) {
    const difference = Math.abs(Number(a.data[i]) - Number(b.data[i]));
    sum += difference;
    largest = Math.max(largest, difference);
  }
  return { mean: sum / a.data.length, largest };
}

/**
 * How far quantization moves each output. Neither argument may come from the code under test, whose
 * errors would then count as noise.
 * @param {Tensors} quantized The outputs of the quantized model.
 * @param {Tensors} inFloat Those of the model that it was made from, for the same feeds.
 * @returns {Record<string, Distance>}
 */
export function quantizationNoise(quantized, inFloat) {
  return Object.fromEntries(
    Object.keys(quantized).map((name) => [name, distanceBetween(quantized[name], inFloat[name])]),
  );
}

/**
 * Like `compareOutputs`, but the error must be less than the noise, on average and at its largest.
 * @param {Tensors} actual
 * @param {Tensors} expected
 * @param {Record<string, Distance>} noise
 */
export function compareWithinNoise(actual, expected, noise) {
  const worst = compareOutputs(actual, expected, ceiling);
  for (const name of Object.keys(expected)) {
    const error = distanceBetween(actual[name], expected[name]);
    for (const measure of /** @type {const} */ (["mean", "largest"])) {
      if (error[measure] < noise[name][measure]) continue;
      const figures = `${error[measure]}, but the quantization's is only ${noise[name][measure]}`;
      throw new Error(`the ${measure} error of ${name} is ${figures}`);
    }
  }
  return worst;
}
