import assert from "node:assert/strict";
import { test } from "node:test";
import { floats } from "../models/inputs.mjs";
import { compareWithinNoise, quantizationNoise } from "../models/quantization_noise.mjs";

/** A ramp from 0 to 100, with an error added. @param {(index: number) => number} errorAt */
function ramp(errorAt) {
  const data = Float32Array.from({ length: 101 }, (_, i) => i + errorAt(i));
  return { y: floats([101], data) };
}

const expected = ramp(() => 0);
const inFloat = ramp((i) => (i === 50 ? 4 : 1));
const noise = quantizationNoise(expected, inFloat);

test("an error below the quantization's noise passes", () => {
  const actual = ramp((i) => (i === 7 ? 3 : 0.5));
  assert.equal(compareWithinNoise(actual, expected, noise), 0.03);
});

test("an error above the noise fails, on average or in one element", () => {
  const planted = { mean: ramp(() => 2), largest: ramp((i) => (i === 7 ? 5 : 0)) };
  for (const [measure, actual] of Object.entries(planted)) {
    const message = new RegExp(`the ${measure} error of y`);
    assert.throws(() => compareWithinNoise(actual, expected, noise), message);
  }
});

test("an outlier of the noise excuses neither a gross error nor NaN", () => {
  const withOutlier = ramp((i) => (i === 50 ? 50 : 1));
  for (const error of [20, NaN]) {
    const actual = ramp((i) => (i === 7 ? error : 0));
    const compare = () =>
      compareWithinNoise(actual, expected, quantizationNoise(expected, withOutlier));
    assert.throws(compare, /y\[7\] is/);
  }
});
