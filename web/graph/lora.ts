import type { Bytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, tagOf } from "../base/messages.ts";
import type { LoraTargets } from "../wasm/exports.ts";

/** Which products get low-rank adapters, and how those start. */
export interface LoraOptions {
  /** The inner size of each adapter's two matrices. The default is 8. */
  rank?: number | undefined;
  /**
   * An adapter's result is scaled by alpha / rank. The default is the rank, or the alpha that
   * `adapter` was saved with.
   */
  alpha?: number | undefined;
  /**
   * The products to adapt, by the names of their modules, nodes or weights. A string is a whole name
   * or what follows a dot in it, such as "q_proj". The default is all of them.
   */
  targets?: string | RegExp | readonly (string | RegExp)[] | undefined;
  /** The seed of the random numbers. The default is 0. */
  seed?: number | undefined;
  /** A saved adapter to start from. It takes the place of `rank`, `targets` and `seed`. */
  adapter?: Bytes | undefined;
}

/** @internal */
export function targetsOf(given: unknown): LoraTargets {
  const list: unknown[] = given === undefined ? [] : Array.isArray(given) ? [...given] : [given];
  const patterns = new Map<string, RegExp>();
  const refuse = (found: string): never => {
    throw new FourlaneError("badAttribute", `targets takes names and RegExps, but got ${found}`);
  };
  if (given !== undefined && list.length === 0) refuse("none");
  for (const each of list) {
    if (tagOf(each) === "RegExp") patterns.set(`${each}`, new RegExp(each as RegExp));
    else if (typeof each !== "string") refuse(described(each));
  }
  return {
    targets: list.map(String),
    matches(target, name) {
      const pattern = patterns.get(target);
      return +(pattern ? name.search(pattern) >= 0 : `.${name}`.endsWith(`.${target}`));
    },
  };
}
