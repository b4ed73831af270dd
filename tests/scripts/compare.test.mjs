import assert from "node:assert/strict";
import { test } from "node:test";
import { compareOutputs } from "../models/compare.mjs";
import { floats } from "../models/inputs.mjs";

/** @param {number[]} values */
const y = (...values) => ({ y: floats([values.length], Float32Array.from(values)) });

test("the tolerance is a thousandth of the range", () => {
  assert.equal(compareOutputs(y(1000.5, 2000), y(1000, 2000)), 5e-4);
  assert.throws(() => compareOutputs(y(1001.5, 2000), y(1000, 2000)), /y\[0\] is 1001.5/);
});

test("NaN on either side fails", () => {
  assert.throws(() => compareOutputs(y(0, NaN, 1), y(0, 0.5, 1)), /y\[1\] is NaN/);
  assert.throws(() => compareOutputs(y(0, 0.5, 1), y(0, NaN, 1)), /proves nothing/);
});

test("a constant or infinite reference fails", () => {
  assert.throws(() => compareOutputs(y(0, 0), y(0, 0)), /proves nothing/);
  assert.throws(() => compareOutputs(y(0, 1), y(0, Infinity)), /proves nothing/);
});

test("shapes and names must match", () => {
  const { data } = y(0, 1).y;
  assert.throws(() => compareOutputs({ y: floats([1, 2], data) }, y(0, 1)), /float32\[1,2\]/);
  assert.throws(() => compareOutputs({ z: floats([2], data) }, y(0, 1)), /outputs are \[z\]/);
});
