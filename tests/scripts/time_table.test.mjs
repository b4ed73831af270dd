import assert from "node:assert/strict";
import { test } from "node:test";
import { timeTable } from "../../bench/time_table.mjs";

/** @param {string} name @param {number} speedUp */
const result = (name, speedUp) => ({ name, figures: { Fourlane: 1, Peer: speedUp } });

/** @param {string} table */
const meansOf = (table) => table.split("\n").filter((line) => line.includes("mean"));

test("the benchmark gives the mean with and without an outlier", () => {
  const results = [result("ResNet", 1), result("MiniLM", 4), result("Silero, one frame", 16)];
  assert.deepEqual(meansOf(timeTable(results, "Silero")), [
    "| **Geometric mean without Silero** |  |  | **2.00x** |",
    "| **Geometric mean** |  |  | **4.00x** |",
  ]);
});

test("there is one mean if the outlier is absent, or alone", () => {
  for (const name of ["ResNet", "Silero"]) {
    assert.deepEqual(meansOf(timeTable([result(name, 3)], "Silero")), [
      "| **Geometric mean** |  |  | **3.00x** |",
    ]);
  }
});
