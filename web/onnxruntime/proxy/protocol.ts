// What the sessions of a page and their worker say to each other. A model has one request open at a time.

import type { ErrorCode } from "../../base/errors.ts";
import type { ModelValue } from "../../base/values.ts";
import type { ModelSource } from "../../io/source.ts";
import type { DeviceModel } from "../../model/device_model.ts";
import type { LoadSettings } from "../loading.ts";

/** The worker's first message, which shows that its scripts have loaded. */
export interface Greeting {
  hasGpu: boolean;
}

/** A response crosses as a blob and its `url`. */
export interface SentSource {
  source: ModelSource;
  url?: string;
  /** A URL as the caller wrote it, which is what the page's `fetch` may be looking for. */
  written?: string;
}

/** The worker has the page fetch a model's files, since a program may have replaced its `fetch`. */
export interface FetchRequest {
  url: string;
  /** Takes one `Fetched`. */
  replyTo: MessagePort;
}

/** The body and the rest of a response, or why there is none. */
export type Fetched = [Blob, Pick<Response, "ok" | "status" | "url">] | string;

export interface LoadCall {
  method: "load";
  model: SentSource;
  weights: Map<string, SentSource>;
  settings: Omit<LoadSettings, "externalData">;
}

export interface RunCall {
  method: "run";
  feeds: Record<string, unknown>;
  outputs: readonly string[] | undefined;
}

export type Call = LoadCall | RunCall | { method: "dispose" };

/** The result of each method. */
export interface Answers {
  load: Pick<DeviceModel, "inputs" | "outputs">;
  run: Record<string, ModelValue>;
  dispose: undefined;
}

/** `id` stands for a model. */
export type Request = Call & { id: number };

export type Reply = { id: number; device: DeviceModel["device"] | undefined } & (
  | { result: unknown }
  | { error: { code: ErrorCode; message: string } }
);
