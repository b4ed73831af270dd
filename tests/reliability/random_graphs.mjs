// Gets the graphs of tests/support/random_graph.h as ONNX files, and judges their outputs.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { capture } from "../../scripts/lib/process.mjs";
import { compareOutputs, rangeOf } from "../models/compare.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { assertWithinRounding, float64Reference } from "./float64_reference.mjs";

/** The bytes of the first graphs, in the order of their seeds. */
export async function randomGraphs(t, count) {
  const folder = temporaryFolder(t);
  await capture([process.env.FOURLANE_WRITE_GRAPHS, folder, `${count}`]);
  return Array.from({ length: count }, (_, seed) => readFileSync(join(folder, `${seed}.onnx`)));
}

/**
 * A graph can flatten its values, which stay near 1, until a share of their range is less than
 * rounding. Then neither engine is better than the other, so float64 is the judge.
 */
const leastRange = 0.01;

export class Judge {
  #test;
  #worst = 0;
  /** For each file that has a flat output. */
  #inFloat64 = new Map();

  constructor(t) {
    this.#test = t;
  }

  /** A file must always come with the same feeds. */
  async compare(file, feeds, actual, expected) {
    for (const [name, y] of Object.entries(expected)) {
      if (rangeOf(y) >= leastRange) {
        this.#worst = Math.max(this.#worst, compareOutputs({ y: actual[name] }, { y }, 1e-4));
        continue;
      }
      if (!this.#inFloat64.has(file))
        this.#inFloat64.set(file, await float64Reference(this.#test, file, feeds));
      assertWithinRounding(actual[name], this.#inFloat64.get(file)[name]);
    }
  }

  conclude(count) {
    const flat = this.#inFloat64.size;
    assert.ok(flat < count / 20, "too many graphs show nothing");
    const error = this.#worst.toExponential(1);
    this.#test.diagnostic(`largest error: ${error} of the range; ${flat} are flat`);
  }
}
