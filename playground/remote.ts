import { type Remote, wrap } from "comlink";

export interface Connection<Api> {
  /** Unlike a bare call, this fails if the worker does. */
  ask<Result>(call: (api: Remote<Api>) => Promise<Result>): Promise<Result>;
  /** Open calls fail with `stopped`. */
  end(): void;
}

export const stopped = new Error("stopped");

export function connect<Api>(worker: Worker): Connection<Api> {
  const api = wrap<Api>(worker);
  const open = new Set<(error: Error) => void>();
  let failure: Error | undefined;
  function fail(error: Error): void {
    failure ??= error;
    worker.terminate();
    for (const reject of open) reject(failure);
  }
  worker.onerror = ({ message }) =>
    fail(new Error(`the page's worker failed: ${message ?? "its script did not load"}`));
  return {
    ask: (call) =>
      new Promise((resolve, reject) => {
        if (failure) return reject(failure);
        open.add(reject);
        call(api)
          .then(resolve, reject)
          .finally(() => open.delete(reject));
      }),
    end: () => fail(stopped),
  };
}
