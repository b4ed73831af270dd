// Prints what memory.mjs measures.
import { factor, markdownTable, megabyte, share, size } from "./markdown.mjs";

/** The runs over which the heap is watched for growth. */
export const laterRuns = 20;

/** @param {import("./time_table.mjs").Result[]} results */
export function memoryTable(results) {
  const header = [
    ...["Case", "File", "Weights", "Activations", "Bound", "Fourlane", "Of the bound"],
    ...[`Growth in ${laterRuns} runs`, "onnxruntime-web", "Smaller by"],
  ];
  const rows = results.map(({ name, figures }) => {
    const { file, weights, activations, heap, growth, peerHeap } = figures;
    const bound = 1.25 * weights + activations + 8 * megabyte;
    return [
      name,
      ...[file, weights, activations, bound, heap].map(size),
      share(heap, bound),
      growth > 0 ? `**${size(growth)}**` : size(growth),
      size(peerHeap),
      factor(peerHeap / heap),
    ];
  });
  const legend = "The bound is 1.25 x weights + live activations + 8 MB.";
  return `${markdownTable(header, rows)}\n\n${legend}`;
}
