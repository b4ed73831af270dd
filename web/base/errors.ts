import { brand } from "./brand.ts";

/** What went wrong. The guide to errors gives the causes of each. */
export type ErrorCode =
  | "badModel"
  | "unsupported"
  | "badInput"
  | "badType"
  | "badShape"
  | "badAxis"
  | "badAttribute"
  | "badIndex"
  | "badLabel"
  | "badOffsets"
  | "limit"
  | "outOfMemory"
  | "notFinite"
  | "badCheckpoint"
  | "disposed"
  | "staleView"
  | "aborted"
  | "fetchFailed"
  | "initFailed";

/** Everything that Fourlane throws. The model and the engine still work afterwards. */
export class FourlaneError extends Error {
  static {
    brand(FourlaneError, "error");
  }

  override readonly name = "FourlaneError";
  /** What went wrong, for a program to act on. The message is for people. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
