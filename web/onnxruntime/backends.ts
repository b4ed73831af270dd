// The names by which onnxruntime is extended and traced. A program that imports them still loads.

import { FourlaneError } from "../base/errors.ts";
import type { InferenceSession } from "./session_types.ts";
import type { Tensor } from "./tensor_types.ts";

export interface LoraAdapter {
  release(): Promise<void>;
}

export interface LoraAdapterFactory {
  /** Always fails with `unsupported`. */
  create(source: string | Uint8Array): Promise<LoraAdapter>;
}

export const LoraAdapter: LoraAdapterFactory = {
  async create() {
    const message = "Fourlane cannot read onnxruntime's LoRA adapters. Merge them into the model";
    throw new FourlaneError("unsupported", message);
  },
};

export interface LoraAdapterHandler {
  dispose(): Promise<void>;
}

export declare namespace SessionHandler {
  type FeedsType = Record<string, Tensor>;
  type FetchesType = Record<string, Tensor | null>;
  type ReturnType = Record<string, Tensor>;
}

type Ports = `${"input" | "output"}${"Names" | "Metadata"}`;

export interface SessionHandler extends Pick<InferenceSession, Ports> {
  dispose(): Promise<void>;
}

export interface InferenceSessionHandler
  extends SessionHandler,
    Pick<InferenceSession, "startProfiling" | "endProfiling"> {
  run(
    feeds: SessionHandler.FeedsType,
    fetches: SessionHandler.FetchesType,
    options: InferenceSession.RunOptions,
    adapters?: readonly LoraAdapterHandler[],
  ): Promise<SessionHandler.ReturnType>;
}

export interface Backend {
  init(name: string): Promise<void>;
  createInferenceSessionHandler(
    source: string | Uint8Array,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSessionHandler>;
  createLoraAdapterHandler?(source: string | Uint8Array): Promise<LoraAdapterHandler>;
}

/** Is ignored, since a session passes over every provider but WebGPU and wasm. */
export function registerBackend(_name: string, _backend: Backend, _priority: number): void {}

/** Is ignored, as `env.trace` is. So are the four that follow. */
export function TRACE(_device: string, _label: string): void {}
export function TRACE_FUNC_BEGIN(_label?: string): void {}
export function TRACE_FUNC_END(_label?: string): void {}
export function TRACE_EVENT_BEGIN(_label?: string): void {}
export function TRACE_EVENT_END(_label?: string): void {}
