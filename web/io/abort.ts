// What an AbortSignal does to a call.
import { FourlaneError } from "../base/errors.ts";
import { described, reasonOf } from "../base/messages.ts";

export function checkNotAborted(signal: AbortSignal | undefined): void {
  if (!signal?.aborted) return;
  const cause: unknown = signal.reason;
  throw new FourlaneError("aborted", `the call was aborted: ${reasonOf(cause)}`, { cause });
}

/** Waits for `work`, but no longer than the signal allows. */
export function untilAborted<Result>(
  work: Promise<Result>,
  signal: AbortSignal | undefined,
): Promise<Result> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stop = (): void => {
      try {
        checkNotAborted(signal);
      } catch (error) {
        reject(error);
      }
    };
    signal.addEventListener("abort", stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", stop));
    stop();
  });
}

/** Checks the `signal` option, and throws `aborted` if the signal has already fired. */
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
