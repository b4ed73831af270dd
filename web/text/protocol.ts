// What a generator and its pipeline say to each other, in one thread or across two.

import type { ErrorCode } from "../base/errors.ts";
import type { Progress } from "../io/source.ts";
import type { DeviceOptions } from "../model/device_model.ts";
import type { LoadOptions } from "../model/load.ts";
import type { GenerationStats } from "./generation.ts";
import type { KeptFiles } from "./kept_files.ts";
import type { Request } from "./request.ts";

export interface PipelineOptions
  extends Omit<LoadOptions, "device" | "externalData">,
    Pick<DeviceOptions, "gpu"> {
  device?: "cpu" | "webgpu" | "auto" | undefined;
  file?: string | undefined;
  /** Read from and added to, unless the cache serves. */
  files?: KeptFiles | undefined;
}

export interface Traits {
  readonly device: "cpu" | "webgpu";
  readonly contextLength: number;
  readonly hasChatTemplate: boolean;
  /** A worker's copy of that option, with what it has added. */
  readonly files?: KeptFiles | undefined;
}

export interface Job extends Request {
  /** Whether to forget the key-value cache first. */
  readonly resets: boolean;
}

/** What one more token has brought. Its text is empty while a character or a stop string is open. */
export interface Step {
  readonly token: number;
  readonly text: string;
  readonly stats: GenerationStats;
}

/** Does one job at a time. */
export interface Pipeline {
  readonly traits: Traits;
  /** Once the signal has fired, it returns after the model's current run. */
  generate(job: Job, onStep: (step: Step) => void, signal: AbortSignal): Promise<void>;
  dispose(): void;
}

/** Each but "stop" is answered with `done` or `error`, before the next is sent. */
export type Command =
  | { method: "open"; folder: string; options: PipelineOptions }
  | { method: "generate"; job: Job }
  | { method: "stop" };

export type Notice =
  | { progress: Progress }
  | { step: Step }
  | { done: Traits }
  | { error: { code: ErrorCode; message: string } };
