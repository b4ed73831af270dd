// The options that every way of loading a model takes.

import { FourlaneError } from "../base/errors.ts";
import { described, quoted, quotedList } from "../base/messages.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import type { ReadOptions } from "../io/source.ts";

/** Options for how a model computes. */
export interface ModelOptions {
  /**
   * How far the arithmetic may depart from the file. With "exact", nothing is regrouped, and half
   * floats are rounded after every operator. The default fuses operators, and carries half floats
   * as float32. "fast" may also give up accuracy for speed.
   */
  precision?: "exact" | "default" | "fast" | undefined;
}

/** In the order of `Precision` in src/fourlane.h. */
export const precisions = ["exact", "default", "fast"];

/** Grows by each name that has been warned of. */
const quietNames = new Set(
  "device engine externalData gpu maxLoopIterations maxMemoryBytes onProgress precision signal simd threads wasm".split(
    " ",
  ),
);

/** An unknown option is no error, since released programs may pass any. */
export function checkedPrecision(options: ModelOptions | undefined): ModelOptions["precision"] {
  for (const [name, value] of Object.entries(options ?? {})) {
    if (value === undefined || quietNames.has(name)) continue;
    quietNames.add(name);
    console.warn(`Fourlane has no option ${quoted(name)} for loading a model, and ignores it`);
  }
  const precision = options?.precision ?? "default";
  if (precisions.includes(precision)) return precision;
  const message = `precision must be one of ${quotedList(precisions)}, but is ${described(precision)}`;
  throw new FourlaneError("badInput", message);
}

export function checkedLoadOptions(
  options: (ReadOptions & ModelOptions) | undefined,
): ReadOptions & ModelOptions {
  return { ...checkedReadOptions(options), precision: checkedPrecision(options) };
}
