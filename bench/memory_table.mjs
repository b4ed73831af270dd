// Prints what memory.mjs and load_memory.mjs measure.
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

/** @param {import("./time_table.mjs").Result[]} results */
export function loadTable(results) {
  const sources = Object.keys(results[0].figures).filter((key) => !["file", "heap"].includes(key));
  const rows = [
    ["File", ...results.map(({ figures }) => size(figures.file))],
    ["Heap", ...results.map(({ figures }) => size(figures.heap))],
    ...sources.map((source) => [
      source,
      ...results.map(({ figures }) => factor(figures[source] / figures.heap)),
    ]),
  ];
  const table = markdownTable(["Source", ...results.map(({ name }) => name)], rows);
  return `${table}\n\nEach factor is the growth of the peak resident memory, over the heap.`;
}
