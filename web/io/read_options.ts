import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";
import { checkedSignal } from "./abort.ts";
import { type ExternalData, filesByName } from "./external_data.ts";
import type { ReadOptions } from "./source.ts";

export function checkedReadOptions(options: ReadOptions | null | undefined): ReadOptions {
  const onProgress = options?.onProgress ?? undefined;
  if (onProgress !== undefined && typeof onProgress !== "function") {
    const message = `onProgress must be a function, but is ${described(onProgress)}`;
    throw new FourlaneError("badInput", message);
  }
  const signal = checkedSignal(options?.signal);
  return { signal, onProgress, externalData: filesByName(options?.externalData) as ExternalData };
}
