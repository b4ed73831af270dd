// Prints what training.mjs measures.
import { durationText } from "../web/tools/units.mjs";
import { factor, markdownTable } from "./markdown.mjs";

/** The steps after which the heap is read. */
export const heapSteps = { early: 100, late: 10_000 };

/** In full, so that a small growth shows. @param {number} count */
const exactly = (count) => count.toLocaleString("en-US");

/** @param {import("./time_table.mjs").Result[]} results */
export function trainingTable(results) {
  const times = results.map(({ name, figures: { step, peerStep } }) => [
    name,
    ...[step, peerStep].map(durationText),
    factor(peerStep / step),
  ]);
  const heaps = results.map(({ name, figures: { earlyHeap, lateHeap } }) => [
    name,
    ...[earlyHeap, lateHeap, lateHeap - earlyHeap].map((bytes) => `${exactly(bytes)} bytes`),
  ]);
  const moments = Object.values(heapSteps).map((steps) => `Heap after ${exactly(steps)} steps`);
  return [
    markdownTable(["Case", "Fourlane", "TensorFlow.js", "Speed-up"], times),
    markdownTable(["Case", ...moments, "Growth"], heaps),
  ].join("\n\n");
}
