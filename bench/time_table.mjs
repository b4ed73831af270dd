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
 * @param {string} [outlier] Cases with this in their names flatter the mean, so the table also
 *   gives the mean without them.
 */
export function timeTable(results, outlier) {
  const [ours, ...peers] = new Set(results.flatMap(({ figures: times }) => Object.keys(times)));
  const header = ["Case", ours, ...peers.flatMap((peer) => [peer, "Speed-up"])];
  const rows = results.map(({ name, figures: times }) => [
    name,
    durationText(times[ours]),
    ...peers.flatMap((peer) =>
      peer in times ? [durationText(times[peer]), factor(times[peer] / times[ours])] : ["", ""],
    ),
  ]);

  /** @param {string} title @param {Result[]} counted */
  function meanRow(title, counted) {
    const cells = peers.flatMap((peer) => {
      const raced = counted.filter(({ figures: times }) => peer in times);
      const speedUps = raced.map(({ figures: times }) => times[peer] / times[ours]);
      return ["", raced.length > 0 ? `**${factor(geometricMean(speedUps))}**` : ""];
    });
    return [`**${title}**`, "", ...cells];
  }

  const typical = results.filter(({ name }) => !outlier || !name.includes(outlier));
  if (typical.length > 0 && typical.length < results.length)
    rows.push(meanRow(`Geometric mean without ${outlier}`, typical));
  return markdownTable(header, [...rows, meanRow("Geometric mean", results)]);
}
