// Prints what race.mjs measures.
import { factor, markdownTable } from "../markdown.mjs";

/** @typedef {import("./race.mjs").Engine} Engine */

/** @type {Record<Engine, string>} */
const titles = {
  fast: "Fourlane",
  default: 'Fourlane at "default"',
  wasm: "llama.cpp, wasm",
  native: "llama.cpp, native",
};

/** In bold if it falls short. @param {number} ratio @param {number | undefined} target */
function speedUp(ratio, target) {
  if (target === undefined) return factor(ratio);
  return `${ratio < target ? `**${factor(ratio)}**` : factor(ratio)} (target: ${target}x)`;
}

/**
 * @param {{ cases: import("./cases.mjs").Case[], peers: Engine[], threads: number }} options
 * @param {import("./race.mjs").Rates[]} rates In the order of the cases.
 */
export function chatTables({ cases, peers, threads }, rates) {
  /**
   * @param {string} corner
   * @param {Engine[]} columns
   * @param {(row: number, engine: Engine) => string} cell
   */
  const table = (corner, columns, cell) =>
    markdownTable(
      [corner, ...columns.map((engine) => titles[engine])],
      cases.map(({ name }, row) => [name, ...columns.map((engine) => cell(row, engine))]),
    );
  /** @param {number} row @param {Engine} engine */
  const rate = (row, engine) => Number(rates[row][engine]);
  return [
    table("Tokens a second", ["fast", ...peers], (row, engine) => rate(row, engine).toFixed(1)),
    table("Fourlane's speed-up over", peers, (row, engine) => {
      const target = threads === 1 ? cases[row].targets[engine] : undefined;
      return speedUp(rate(row, "fast") / rate(row, engine), target);
    }),
  ].join("\n\n");
}
