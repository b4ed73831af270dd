import { brand } from "./brand.ts";

/** What went wrong. The guide to errors gives the causes of each code. */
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
  | "initFailed"
  | "noDevice"
  | "deviceLost"
  | "deviceFailed"
  | "internal";

/**
 * The class of every error that Fourlane throws. The model and the engine still work afterwards.
 */
export class FourlaneError extends Error {
  static {
    brand(FourlaneError, "error");
  }

  override readonly name = "FourlaneError";
  /** The kind of error. Test this in your program, and show `message` to people. */
  readonly code: ErrorCode;
  /**
   * From `fourlane/text`, an adapter that would otherwise be lost: what `fineTune` had learned when
   * it was stopped or failed, or a kept one that does not fit the model.
   */
  declare readonly adapter?: Uint8Array<ArrayBuffer>;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
