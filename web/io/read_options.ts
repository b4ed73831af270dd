import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";
import { type ExternalData, filesByName } from "./external_data.ts";
import { checkNotAborted, type ReadOptions } from "./source.ts";

/** Throws `aborted` if it is already. */
export function checkedSignal(given: AbortSignal | null | undefined): AbortSignal | undefined {
  const signal = given ?? undefined;
  if (signal !== undefined && typeof signal.addEventListener !== "function") {
    throw new FourlaneError(
      "badInput",
      `signal must be an AbortSignal, but is ${described(signal)}`,
    );
  }
  checkNotAborted(signal);
  return signal;
}

export function checkedReadOptions(options: ReadOptions | null | undefined): ReadOptions {
  const onProgress = options?.onProgress ?? undefined;
  if (onProgress !== undefined && typeof onProgress !== "function") {
    const message = `onProgress must be a function, but is ${described(onProgress)}`;
    throw new FourlaneError("badInput", message);
  }
  const signal = checkedSignal(options?.signal);
  return { signal, onProgress, externalData: filesByName(options?.externalData) as ExternalData };
}
