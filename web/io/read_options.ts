import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";
import { checkedSignal } from "./abort.ts";
import { type ExternalData, filesByName } from "./external_data.ts";
import type { ReadOptions } from "./source.ts";

let hasWarnedOfCache = false;

/** Any other value is no error, since released programs may pass the options of `fetch`. */
function asksForCache(cache: unknown): boolean {
  if (typeof cache !== "boolean" && !hasWarnedOfCache) {
    hasWarnedOfCache = true;
    console.warn(`Fourlane ignores cache, which must be true or false, but is ${described(cache)}`);
  }
  return cache === true;
}

export function checkedReadOptions(options: ReadOptions | null | undefined): ReadOptions {
  const onProgress = options?.onProgress ?? undefined;
  if (onProgress !== undefined && typeof onProgress !== "function") {
    const message = `onProgress must be a function, but is ${described(onProgress)}`;
    throw new FourlaneError("badInput", message);
  }
  const signal = checkedSignal(options?.signal);
  return {
    signal,
    onProgress,
    cache: asksForCache(options?.cache ?? false),
    externalData: filesByName(options?.externalData) as ExternalData,
  };
}
