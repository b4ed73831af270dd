import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";

/** Bounds for models that you do not trust. */
export interface Limits {
  /** The most that the engine's memory may grow to, from 4 MB up. The default is 4 GB, wasm's own. */
  maxMemoryBytes?: number | undefined;
  /** For all `Loop` and `Scan` nodes of one run together. The default is 100 million. */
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
    // Without the last page, no address at the end of a block wraps round to 0.
    pages: Math.min(Math.floor(bytes / pageBytes), 65535),
    loopIterations: checkedLimit(options, "maxLoopIterations", 0),
  };
}

/** A limit must not be passed over in silence. */
export function refuseLimits(options: object | undefined): void {
  if (hasLimits(options))
    throw new FourlaneError("badInput", "limits are an engine's, so give them to init");
}
