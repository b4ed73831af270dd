import { type ErrorCode, FourlaneError } from "../base/errors.ts";
import { escaped, reasonOf } from "../base/messages.ts";

type Code = ErrorCode | "usage" | "writeFailed";

/** A failure that is the command's own. */
export class Failure extends Error {
  readonly code: Code;

  constructor(code: Code, message: string) {
    super(message);
    this.code = code;
  }
}

/** As shells report a command that Ctrl-C has ended. */
export const interrupted = 130;

/** The others are about the inputs. */
const exitCodes: Partial<Record<string, number>> = {
  failed: 1,
  initFailed: 1,
  internal: 1,
  usage: 2,
  fetchFailed: 3,
  writeFailed: 3,
  badModel: 4,
  badAttribute: 4,
  badAxis: 4,
  unsupported: 5,
  limit: 7,
  outOfMemory: 7,
  noDevice: 8,
  deviceLost: 8,
  deviceFailed: 8,
  aborted: interrupted,
};

export function explained(error: unknown): { code: string; message: string; exitCode: number } {
  const isOurs = error instanceof Failure || error instanceof FourlaneError;
  const code = isOurs ? error.code : error instanceof RangeError ? "limit" : "failed";
  return {
    code,
    message: isOurs ? escaped(error.message) : reasonOf(error),
    exitCode: exitCodes[code] ?? 6,
  };
}

export function printFailure(error: unknown): void {
  const { code, message } = explained(error);
  console.error(`fourlane: ${code}: ${message}`);
}
