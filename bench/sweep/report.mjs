// The tables that sum up a sweep.
import { durationText } from "../../web/tools/units.mjs";
import { factor, markdownTable } from "../markdown.mjs";

/**
 * @typedef {object} Figures Times are in milliseconds.
 * @property {number} [ours] A run in Fourlane.
 * @property {number} [peer] A run in onnxruntime-web.
 * @property {number} [start] Loading and the first run in Fourlane, for a case that has two sizes.
 * @property {string} [refusal] Why the peer cannot run the case.
 * @property {string} [fault] Fourlane's error, or how its result differs. Then nothing is timed.
 *
 * @typedef {import("./cases.mjs").Case & Figures} Result
 * @typedef {{ name: string, family: string, ours: number, peer: number, speedUp: number }} Raced
 */

const worstCount = 20;
const mostGrowth = 15;

/** A name ends in k01 for the smaller of two sizes, and in k10 for ten times that. @param {string} name */
export const isScaled = (name) => /-k(01|10)$/.test(name);

/** @param {string} title @param {Raced[]} raced */
function summaryRow(title, raced) {
  const close = raced.filter(({ ours, peer }) => ours <= 1.1 * peer).length;
  const farBehind = raced.filter(({ ours, peer }) => ours > 2 * peer).length;
  const logarithms = raced.reduce((sum, { speedUp }) => sum + Math.log(speedUp), 0);
  const percent = `${Math.floor((100 * close) / raced.length)}%`;
  const mean = factor(Math.exp(logarithms / raced.length));
  return [title, `${raced.length}`, percent, `${farBehind}`, mean];
}

/** @param {Raced[]} raced */
function summaryTable(raced) {
  const rows = [...new Set(raced.map(({ family }) => family))].sort().map((title) =>
    summaryRow(
      title,
      raced.filter(({ family }) => family === title),
    ),
  );
  const header = [
    "Family",
    "Cases",
    "Within a tenth, or faster",
    "Over 2x slower",
    "Geometric mean",
  ];
  return markdownTable(header, [...rows, summaryRow("**All**", raced)]);
}

/** @param {Raced[]} raced */
function caseTable(raced) {
  return markdownTable(
    ["Case", "Fourlane", "onnxruntime-web", "Speed-up"],
    raced.map(({ name, ours, peer, speedUp }) => [
      name,
      durationText(ours),
      durationText(peer),
      factor(speedUp),
    ]),
  );
}

/** In bold if it is too much. @param {number | undefined} small @param {number | undefined} large */
function growth(small, large) {
  if (small === undefined || large === undefined) return "";
  const ratio = large / small;
  return ratio > mostGrowth ? `**${factor(ratio)}**` : factor(ratio);
}

/** @param {Result[]} results */
function growthRows(results) {
  return results.flatMap((small) => {
    const stem = small.name.slice(0, -"-k01".length);
    const large = results.find(({ name }) => name === `${stem}-k10`);
    if (small.name !== `${stem}-k01` || !large) return [];
    const keys = /** @type {const} */ (["ours", "start", "peer"]);
    return [[stem, ...keys.map((key) => growth(small[key], large[key]))]];
  });
}

/** @param {Result[]} results @param {"refusal" | "fault"} key */
export const listOf = (results, key) =>
  results.flatMap((each) => (each[key] ? [`- ${each.name}: ${each[key]}`] : [])).join("\n");

/** @param {Result[]} results @param {boolean} printsAll Otherwise only the worst cases are listed. */
export function sweepReport(results, printsAll) {
  const raced = results
    .flatMap(({ name, family, ours, peer }) =>
      ours && peer ? [{ name, family, ours, peer, speedUp: peer / ours }] : [],
    )
    .sort((a, b) => a.speedUp - b.speedUp);
  const listed = printsAll ? raced : raced.slice(0, worstCount);
  const growths = growthRows(results);
  const growthHeader = ["Case", "A run", "Loading and the first run", "A run in onnxruntime-web"];
  const sections = [
    [
      listed.length < raced.length ? "The worst cases" : "The cases, from the worst",
      raced.length > 0 && caseTable(listed),
    ],
    [
      `The time at ten times the size, in bold if over ${mostGrowth}x`,
      growths.length > 0 && markdownTable(growthHeader, growths),
    ],
    ["Cases that onnxruntime-web cannot run", listOf(results, "refusal")],
    ["Speed against onnxruntime-web", raced.length > 0 && summaryTable(raced)],
  ];
  return sections
    .filter(([, body]) => body)
    .map(([title, body]) => `### ${title}\n\n${body}\n`)
    .join("\n");
}
