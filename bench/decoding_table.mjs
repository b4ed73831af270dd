// Prints what decoding.mjs measures.
import { durationText } from "../web/tools/units.mjs";
import { factor, markdownTable, share, size } from "./markdown.mjs";

/** @typedef {import("./time_table.mjs").Result} Result */

export const promptLength = 32;
export const longContext = 1000;
export const tokensPerRound = 4;

/** @param {number} milliseconds */
const rate = (milliseconds) => `${(1000 / milliseconds).toFixed(1)} tokens/s`;

/** @param {Result[]} results */
function speedTable(results) {
  const rows = results.flatMap(({ name, figures: { token, peerToken, prompt, peerPrompt } }) => [
    [`${name}: decoding`, rate(token), rate(peerToken), factor(peerToken / token)],
    [
      `${name}: a prompt of ${promptLength} tokens`,
      ...[prompt, peerPrompt].map(durationText),
      factor(peerPrompt / prompt),
    ],
  ]);
  return markdownTable(["Case", "Fourlane", "onnxruntime-web", "Speed-up"], rows);
}

/** @param {Result[]} results */
function contextTable(results) {
  const header = ["Case", "Context", "A token", "File", "Cache", "Bound", "Heap", "Of the bound"];
  const rows = results.flatMap(({ name, figures }) =>
    Object.entries({ short: promptLength, long: longContext }).map(([kind, context]) => {
      const [token, cache, heap] = ["Token", "Cache", "Heap"].map((what) => figures[kind + what]);
      const bound = 1.3 * figures.file + cache;
      const sizes = [figures.file, cache, bound, heap].map(size);
      return [name, String(context), durationText(token), ...sizes, share(heap, bound)];
    }),
  );
  return markdownTable(header, rows);
}

/** @param {Result[]} results */
export function decodingTable(results) {
  const legend = `Each round times ${tokensPerRound} tokens, which lengthen the context. The bound is 1.3 x file + cache.`;
  return [speedTable(results), contextTable(results), legend].join("\n\n");
}
