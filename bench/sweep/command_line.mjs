// Reads the options of `npm run bench -- sweep`.
import { commandLine } from "../options.mjs";

export const sweepUsage = `npm run bench -- sweep [part of a case's name or family ...] [--all]
                 [--simd relaxed|simd128] [--rounds 9]`;

const { misuse, parse, positiveCount } = commandLine(sweepUsage);

/** @param {string[]} args */
export function readSweepOptions(args) {
  const { values, positionals } = parse({
    args,
    allowPositionals: true,
    options: {
      all: { type: "boolean", default: false },
      simd: { type: "string", default: "relaxed" },
      rounds: { type: "string", default: "9" },
    },
  });
  const simd = /** @type {const} */ (["relaxed", "simd128"]).find((name) => name === values.simd);
  if (!simd) throw misuse(`no build is called "${values.simd}"`);
  const rounds = positiveCount("--rounds", values.rounds);
  return { parts: positionals, printsAll: values.all, simd, rounds };
}

/** @param {import("./cases.mjs").Case[]} cases @param {string[]} parts None chooses all. */
export function casesNamed(cases, parts) {
  /** @param {import("./cases.mjs").Case} each @param {string} part */
  const has = ({ family, name }, part) =>
    `${family} ${name}`.toLowerCase().includes(part.toLowerCase());
  const unknown = parts.find((part) => !cases.some((each) => has(each, part)));
  if (unknown !== undefined) {
    const families = [...new Set(cases.map(({ family }) => family))].join("; ");
    throw misuse(`no case has "${unknown}" in its name or family. The families are: ${families}`);
  }
  return cases.filter((each) => parts.length === 0 || parts.some((part) => has(each, part)));
}
