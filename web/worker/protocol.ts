// What a page and its model's worker say to each other. One request is open at a time.

import type { ErrorCode } from "../base/errors.ts";
import type { Progress } from "../io/source.ts";
import type { DeviceModel } from "../model/device_model.ts";

/** An absolute URL or a path, or else the file itself. `url` is where a response came from. */
export type SentFile = string | { blob: Blob; url?: string };

export interface LoadRequest {
  method: "load";
  /** By the names that the model has for them. Its own file is under `ownFile`. */
  files: Map<string, SentFile>;
  /** By the same names, for the files on the disk that an earlier worker has read. */
  checksums: Map<string, number>;
  engine: object;
}

/** No file of weights can have this name. */
export const ownFile = "";

/** The result of a load. */
export interface Loaded {
  ports: unknown;
  /** Gives another worker the very same model. */
  again: LoadRequest;
}

/** For a stateful model. "reset" also makes it, if the worker has none. */
export type StateCall =
  | { method: "reset"; carry: unknown; outputs: unknown }
  | { method: "run"; feeds: unknown }
  | { method: "state"; input: string }
  | { method: "dispose" };

export type StateRequest = StateCall & { id: number };

export type Request =
  | LoadRequest
  | StateRequest
  | { method: "describe" }
  | { method: "run" | "profile"; feeds: unknown; outputs: unknown };

export type Where = Pick<DeviceModel, "device" | "placement">;

/** A `failure` is any exception but a FourlaneError. `where` comes before an answer that changed it. */
export type Reply =
  | { where: Where }
  | { progress: Progress }
  | { result: unknown }
  | { error: { code: ErrorCode; message: string } }
  | { failure: string };

/** The buffers of a record of tensors, arrays or sequences of them, each once. */
export function buffersOf(tensors: unknown): ArrayBuffer[] {
  const arrays = Object.values(Object(tensors))
    .flatMap((each) => (Array.isArray(each) && typeof each[0] === "object" ? each : [each]))
    .map((each) => Object(each).data ?? each);
  const buffers = arrays.filter(ArrayBuffer.isView).map(({ buffer }) => buffer);
  return [...new Set(buffers)].filter(
    (buffer) => buffer instanceof ArrayBuffer && buffer.byteLength > 0,
  ) as ArrayBuffer[];
}
