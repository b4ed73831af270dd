import assert from "node:assert/strict";
import { test } from "node:test";
import { firstDifference } from "../../bench/sweep/compare.mjs";
import { sweepReport } from "../../bench/sweep/report.mjs";

/** @typedef {import("../models/engines.mjs").Tensor} Tensor */

/** @param {number[]} values @returns {Tensor} */
const floats = (values) => ({
  type: "float32",
  shape: [values.length],
  data: Float32Array.from(values),
});

/** @param {(number | bigint)[]} values @returns {Tensor} */
const integers = (values) => ({
  type: "int64",
  shape: [values.length],
  data: BigInt64Array.from(values, BigInt),
});

/** @param {string} name @param {Tensor} ours @param {Tensor} theirs */
const differenceOf = (name, ours, theirs, feeds = {}) =>
  firstDifference(name, feeds, { y: ours }, { y: theirs }) ?? "none";

/** @param {(position: number) => number} value Of a position from 0 to 1. */
const sample = (value) => Array.from({ length: 2000 }, (_, i) => value(i / 2000));

test("the sweep allows floats their rounding, and nothing else", () => {
  const theirs = floats([1, 0, NaN, Infinity]);
  assert.equal(differenceOf("Add", floats([1.00001, 1e-6, NaN, Infinity]), theirs), "none");
  assert.match(
    differenceOf("Add", floats([1.001, 0, NaN, Infinity]), theirs),
    /y has 1.001.* at 0/,
  );
  assert.match(differenceOf("Add", floats([1, NaN, NaN, Infinity]), theirs), /NaN at 1/);
  assert.match(differenceOf("Add", floats([1, 0, 0, Infinity]), theirs), /at 2/);
  assert.match(differenceOf("Add", floats([1, 0, NaN, 1e38]), theirs), /at 3/);
  assert.match(differenceOf("Add", floats([1]), theirs), /is float32\[1\]/);
  assert.match(differenceOf("Add", integers([1]), floats([1])), /is int64/);
  assert.match(differenceOf("Add", integers([2n ** 60n + 1n]), integers([2n ** 60n])), /at 0/);
  assert.equal(firstDifference("Add", {}, {}, { y: theirs }), "y is missing");
});

test("the sweep compares random operators by their distribution", () => {
  const uniform = floats(sample((x) => x));
  assert.equal(differenceOf("RandomUniform", floats(sample((x) => 1 - x)), uniform), "none");
  assert.match(
    differenceOf("RandomUniform", floats(sample((x) => x * x)), uniform),
    /distribution/,
  );
  assert.match(differenceOf("RandomUniform", floats(sample(Math.sqrt)), uniform), /distribution/);
  const feeds = { x0: floats([0, 9, 0, 9]) };
  /** @param {number} index */
  const always = (index) => integers(sample(() => index));
  assert.equal(differenceOf("Multinomial", always(1), always(3), feeds), "none");
  assert.match(differenceOf("Multinomial", always(2), always(3), feeds), /distribution/);
  assert.match(differenceOf("Multinomial", always(4), always(3), feeds), /cannot be drawn/);
});

test("the sweep's report has the shares, the means and the growth", () => {
  const lines = sweepReport(
    [
      { name: "Close", family: "A", ours: 1.08, peer: 1 },
      { name: "Slower", family: "A", ours: 1, peer: 0.81 },
      { name: "Loop-k01", family: "B", ours: 1, peer: 16, start: 2 },
      { name: "Loop-k10", family: "B", ours: 64, peer: 16, start: 20 },
      { name: "Rare", family: "B", ours: 1, refusal: "no kernel" },
      { name: "Wrong", family: "B", fault: "y is missing" },
    ],
    false,
  ).split("\n");
  for (const line of [
    "| A | 2 | 50% | 0 | 0.87x |",
    "| B | 2 | 50% | 1 | 2.00x |",
    "| **All** | 4 | 50% | 1 | 1.32x |",
    "| Loop | **64.00x** | 10.00x | 1.00x |",
    "- Rare: no kernel",
  ])
    assert.ok(lines.includes(line), `${line} is not in\n${lines.join("\n")}`);
  assert.match(lines[4], /^\| Loop-k10 .* 0.25x \|$/);
});
