// Prints times side by side.
import { durationText } from "../web/tools/units.mjs";
import { factor, markdownTable } from "./markdown.mjs";

/** @typedef {{ name: string, figures: Record<string, number> }} Result Fourlane is first. */

/** @param {number[]} values */
function geometricMean(values) {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
}

/**
 * Markdown, with each peer's time and Fourlane's speed-up over it.
 * @param {Result[]} results
 */
export function timeTable(results) {
  const [ours, ...peers] = new Set(results.flatMap(({ figures: times }) => Object.keys(times)));
  const header = ["Case", ours, ...peers.flatMap((peer) => [peer, "Speed-up"])];
  const rows = results.map(({ name, figures: times }) => [
    name,
    durationText(times[ours]),
    ...peers.flatMap((peer) =>
      peer in times ? [durationText(times[peer]), factor(times[peer] / times[ours])] : ["", ""],
    ),
  ]);
  const means = peers.flatMap((peer) => {
    const raced = results.filter(({ figures: times }) => peer in times);
    return [
      "",
      `**${factor(geometricMean(raced.map(({ figures: times }) => times[peer] / times[ours])))}**`,
    ];
  });
  return markdownTable(header, [...rows, ["**Geometric mean**", "", ...means]]);
}
