import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";

/** Limits for running a model that you do not trust. */
export interface Limits {
  /**
   * The largest size to which the engine's memory may grow. It must be at least 4 MB. The default
   * is 4 GB, which is WebAssembly's own limit.
   */
  maxMemoryBytes?: number | undefined;
  /**
   * The most iterations that all `Loop` and `Scan` nodes may take together in one run. The default
   * is 100 million.
   */
  maxLoopIterations?: number | undefined;
}

export const pageBytes = 65536;

export function hasLimits(options: Limits | undefined): boolean {
  return (options?.maxMemoryBytes ?? options?.maxLoopIterations) !== undefined;
}

function checkedLimit(
  options: Limits | undefined,
  name: keyof Limits,
  least: number,
): number | undefined {
  const limit = options?.[name] ?? undefined;
  if (limit === undefined || (typeof limit === "number" && limit >= least)) return limit;
  const message = `${name} must be a number, ${least} or more, but is ${described(limit)}`;
  throw new FourlaneError("initFailed", message);
}

export interface CheckedLimits {
  pages: number;
  loopIterations: number | undefined;
}

export function checkedLimits(options: Limits | undefined): CheckedLimits {
  const bytes = checkedLimit(options, "maxMemoryBytes", 4e6) ?? Infinity;
  return {
    // Without the last page, no address at the end of an allocation wraps round to 0.
    pages: Math.min(Math.floor(bytes / pageBytes), 65535),
    loopIterations: checkedLimit(options, "maxLoopIterations", 0),
  };
}

/** For methods that take no limits: ignoring one would leave the caller unprotected. */
export function refuseLimits(options: object | undefined): void {
  if (hasLimits(options))
    throw new FourlaneError("badInput", "limits are an engine's, so give them to init");
}
