// Reads the options of `npm run bench -- gpu`, and of its kit.
import { commandLine, fromCaller } from "../options.mjs";
import { cases } from "./cases.mjs";

/**
 * @param {string[]} args
 * @param {string} usage
 */
export function readGpuOptions(args, usage) {
  const { misuse, parse, positiveCount } = commandLine(usage);
  const { values, positionals } = parse({
    args,
    allowPositionals: true,
    options: { rounds: { type: "string" }, pack: { type: "string" } },
  });
  /** @param {import("./cases.mjs").Case} each @param {string} part */
  const matches = ({ name, model }, part) =>
    `${name} ${model}`.toLowerCase().includes(part.toLowerCase());
  const unknown = positionals.find((part) => !cases.some((each) => matches(each, part)));
  if (unknown !== undefined) {
    const known = cases.map(({ name, model }) => `${name} (${model})`).join("; ");
    throw misuse(`no model matches "${unknown}". They are: ${known}`);
  }
  if (values.pack === "") throw misuse("--pack takes a folder");
  if (values.pack && values.rounds) throw misuse("give --rounds to the kit, when you run it");
  const parts = positionals.length > 0 ? positionals : [""];
  return {
    chosen: cases.filter((each) => parts.some((part) => matches(each, part))),
    rounds: values.rounds === undefined ? undefined : positiveCount("--rounds", values.rounds),
    kitFolder: values.pack && fromCaller(values.pack),
    misuse,
  };
}
