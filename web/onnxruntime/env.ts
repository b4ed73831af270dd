import type { WebGpuType } from "../model/device_model.ts";
import type { InitOptions } from "../wasm/options.ts";

/**
 * Only `wasm.numThreads`, `webgpu.device` and `fourlane` are read. The rest is there for programs
 * that set it.
 */
export interface Env {
  logLevel?: "verbose" | "info" | "warning" | "error" | "fatal" | undefined;
  debug?: boolean | undefined;
  trace?: boolean | undefined;
  /** `web` stays unset, or transformers.js would fetch that version's binary. */
  readonly versions: { readonly common: string; readonly web?: string; readonly node?: string };
  readonly wasm: {
    /** Unset or 0 is "auto". */
    numThreads?: number | undefined;
    [ignored: string]: unknown;
  };
  readonly webgl: Record<string, unknown>;
  readonly webgpu: {
    /** Set it to give sessions your own. Otherwise a session on the GPU sets it to the one it has. */
    device?: WebGpuType<"GPUDevice"> | undefined;
    [ignored: string]: unknown;
  };
  /** These options of `load`. Set them before the first session. */
  readonly fourlane: Pick<InitOptions, "engine" | "wasm" | "simd">;
}

export const env: Env = {
  logLevel: "warning",
  // The release whose behaviour this follows.
  versions: { common: "1.31.1" },
  wasm: {},
  webgl: {},
  webgpu: {},
  fourlane: {},
};
