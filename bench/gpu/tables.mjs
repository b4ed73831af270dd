// Prints what measure.mjs finds.
import { durationText } from "../../web/tools/units.mjs";
import { markdownTable } from "../markdown.mjs";
import { timeTable } from "../time_table.mjs";
import { captured, ours, peer } from "./names.mjs";

/** @typedef {import("./measure.mjs").Measured & { name: string }} Result */

const columns = /** @type {const} */ ([
  ["dispatches", "Dispatches"],
  ["submits", "Submits"],
  ["readbacks", "Read-backs"],
  ["buffers", "New buffers"],
  ["bindGroups", "New bind groups"],
]);

/** @param {Result[]} results */
function countTable(results) {
  const rows = results.map(({ name, counts }) => [
    name,
    ...columns.map(([key]) =>
      [ours, peer, captured].map((contender) => counts[contender]?.[key] ?? "-").join(" / "),
    ),
  ]);
  const table = markdownTable(["Case", ...columns.map(([, title]) => title)], rows);
  return `${table}\n\nThe calls of one steady run: ${ours} / ${peer} / the same with graph capture.`;
}

/** A message may quote a model's names, or a whole line of minified code. @param {string} text */
const oneLine = (text) =>
  text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .slice(0, 400)
    .trim();

/** @param {Result} result */
function notesOn({ name, remarks, failures }) {
  return [
    ...Object.entries(remarks).map(([contender, remark]) => `${contender} ${remark}`),
    ...Object.entries(failures).map(([contender, message]) => `${contender} failed: ${message}`),
  ].map((note) => `- ${name}: ${oneLine(note)}`);
}

/** @param {Result[]} results */
export function gpuTables(results) {
  // A speed-up is over Fourlane's time.
  const timed = results.filter(({ times }) => ours in times);
  const rows = timed.map(({ name, times }) => ({ name, figures: times }));
  const notes = results.flatMap(notesOn).join("\n");
  return [rows.length > 0 && timeTable(rows), countTable(results), notes]
    .filter(Boolean)
    .join("\n\n");
}

/** @param {Result} result */
export function summaryOf({ times, counts, failures }) {
  return [
    ...Object.entries(times).map(
      ([name, time]) => `  ${name}: ${durationText(time)}, ${counts[name].dispatches} dispatches`,
    ),
    ...Object.entries(failures).map(([name, message]) => `  ${name} failed: ${oneLine(message)}`),
  ].join("\n");
}

/** Graph capture is known to refuse some models. @param {Result} result */
export const hasFailed = ({ failures }) => Object.keys(failures).some((name) => name !== captured);
