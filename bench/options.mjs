// What the benchmark's command lines have in common.
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { Failure } from "../scripts/lib/failure.mjs";

/**
 * npm runs a script in the project's root, and passes the caller's folder as INIT_CWD.
 * @param {string[]} parts
 */
export const fromCaller = (...parts) => resolve(process.env.INIT_CWD ?? "", ...parts);

/** Returns readers whose errors end with the usage. @param {string} usage */
export function commandLine(usage) {
  /** @param {string} problem */
  const misuse = (problem) => new Failure(`${problem}\nusage: ${usage}`);
  return {
    misuse,
    /** @template {import("node:util").ParseArgsConfig} Config @param {Config} config */
    parse(config) {
      try {
        return parseArgs(config);
      } catch (error) {
        throw misuse(/** @type {Error} */ (error).message);
      }
    },
    /** @param {string} option @param {string} text */
    positiveCount(option, text) {
      const count = Number(text);
      if (!Number.isInteger(count) || count < 1) throw misuse(`${option} takes a positive count`);
      return count;
    },
  };
}
