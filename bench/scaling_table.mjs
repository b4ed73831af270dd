// Prints what scaling.mjs measures.
import { durationText } from "../web/tools/units.mjs";
import { factor, markdownTable, size } from "./markdown.mjs";

/** @param {import("./time_table.mjs").Result[]} results */
export function scalingTable(results) {
  const header = [
    ...["Case", "Load and first run", "At ten times", "Growth", "onnxruntime-web's growth"],
    ...["Speed-up at ten times", "Heap", "At ten times"],
  ];
  const rows = results.map(({ name, figures }) => {
    const { small, large, peerSmall, peerLarge, smallHeap, largeHeap } = figures;
    return [
      name,
      ...[small, large].map(durationText),
      ...[large / small, peerLarge / peerSmall, peerLarge / large].map(factor),
      ...[smallHeap, largeHeap].map(size),
    ];
  });
  return markdownTable(header, rows);
}
