// The options that every way of loading a model takes.

import { asBytes, type Bytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, quoted, quotedList } from "../base/messages.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import type { ReadOptions } from "../io/source.ts";

/** Options for how a model computes. */
export interface ModelOptions {
  /**
   * How far the arithmetic may depart from the file. With "exact", nothing is regrouped, and half
   * floats are rounded after every operator. The default fuses operators, and carries half floats
   * as float32. "fast" may also give up accuracy for speed: on the CPU, products by 4-bit and 8-bit
   * weights in blocks round their other factor to 8 bits.
   */
  precision?: "exact" | "default" | "fast" | undefined;
  /**
   * Outputs of which only the last position is wanted, such as `["logits"]`. Their second-to-last
   * axis has size 1, and what leads only to the other positions is not computed.
   */
  lastPosition?: readonly string[] | undefined;
  /**
   * An adapter to run the model with: the bytes from a trainer's `saveAdapter`, or of PEFT's
   * adapter_model.safetensors. It takes the full engine.
   */
  adapter?: Bytes | undefined;
  /** Takes the place of the adapter's own alpha. PEFT's files have none. */
  adapterAlpha?: number | undefined;
}

/** In the order of `Precision` in src/fourlane.h. */
export const precisions = ["exact", "default", "fast"];

/** Grows by each name that has been warned of. */
const quietNames = new Set(
  "adapter adapterAlpha cache device engine externalData gpu lastPosition maxLoopIterations maxMemoryBytes onProgress precision signal simd threads wasm".split(
    " ",
  ),
);

export function adapterBytes(adapter: unknown): Uint8Array {
  const bytes = asBytes(adapter);
  if (bytes) return bytes;
  throw new FourlaneError("badInput", `adapter must be bytes, but is ${described(adapter)}`);
}

/** An unknown option is no error, since released programs may pass any. */
export function checkedModelOptions(options: ModelOptions | undefined): ModelOptions {
  for (const [name, value] of Object.entries(options ?? {})) {
    if (value === undefined || quietNames.has(name)) continue;
    quietNames.add(name);
    console.warn(`Fourlane has no option ${quoted(name)} for loading a model, and ignores it`);
  }
  const precision = options?.precision ?? "default";
  if (!precisions.includes(precision)) {
    const message = `precision must be one of ${quotedList(precisions)}, but is ${described(precision)}`;
    throw new FourlaneError("badInput", message);
  }
  const names: unknown = options?.lastPosition ?? [];
  if (!Array.isArray(names) || [...names].some((name) => typeof name !== "string")) {
    const message = `lastPosition must be an array of names, but is ${described(names)}`;
    throw new FourlaneError("badInput", message);
  }
  const { adapter, adapterAlpha } = options ?? {};
  return {
    precision,
    lastPosition: [...names],
    // A copy, which a worker can be sent again, and which leaves out the rest of a view's buffer.
    adapter: adapter && adapterBytes(adapter).slice(),
    adapterAlpha: adapterAlpha && Number(adapterAlpha),
  };
}

export function checkedLoadOptions(
  options: (ReadOptions & ModelOptions) | undefined,
): ReadOptions & ModelOptions {
  return { ...checkedReadOptions(options), ...checkedModelOptions(options) };
}
