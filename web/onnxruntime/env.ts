import type { HostType } from "../base/host.ts";
import type { InitOptions } from "../wasm/options.ts";
import type { OtherSettings, Settings } from "./loose_types.ts";

/**
 * Only `wasm.numThreads`, `wasm.proxy`, `webgpu.device` and `fourlane` are read. The rest is there
 * for programs that set it.
 */
export interface Env {
  logLevel?: "verbose" | "info" | "warning" | "error" | "fatal" | undefined;
  debug?: boolean | undefined;
  trace?: boolean | undefined;
  /** `web` stays unset, or transformers.js would fetch that version's binary. */
  readonly versions: {
    readonly common: string;
    readonly web?: string;
    readonly node?: string;
    readonly "react-native"?: string;
  };
  readonly wasm: Env.WebAssemblyFlags;
  readonly webgl: Env.WebGLFlags;
  readonly webgpu: Env.WebGpuFlags;
  /** These options of `load`. Set them before the first session. */
  readonly fourlane: Pick<InitOptions, "engine" | "wasm" | "simd">;
  [ignored: string]: unknown;
}

export declare namespace Env {
  interface WebAssemblyFlags extends OtherSettings {
    /** Unset or 0 is "auto". */
    numThreads?: number | undefined;
    /** Sessions that you create from now on load and run in a worker. */
    proxy?: boolean | undefined;
    initTimeout?: number | undefined;
    simd?: boolean | "fixed" | "relaxed" | undefined;
    trace?: boolean | undefined;
    wasmBinary?: ArrayBufferLike | Uint8Array | undefined;
    wasmPaths?: WasmPrefixOrFilePaths | undefined;
  }

  type WasmPathPrefix = string;
  type WasmFilePaths = Settings<Record<"mjs" | "wasm", string | URL>> & OtherSettings;
  type WasmPrefixOrFilePaths = WasmPathPrefix | WasmFilePaths;

  interface WebGLFlags extends OtherSettings {
    async?: boolean | undefined;
    /** Is never set. */
    context: HostType<"WebGLRenderingContext", unknown>;
    contextId?: "webgl" | "webgl2" | undefined;
    matmulMaxBatchSize?: number | undefined;
    pack?: boolean | undefined;
    textureCacheMode?: "full" | "initializerOnly" | undefined;
  }

  interface WebGpuFlags extends OtherSettings {
    /**
     * Set it to give sessions your own. Otherwise it is undefined until a session takes the GPU, and
     * then is that session's device. You may await it, as in onnxruntime.
     */
    get device(): HostType<"GPUDevice", object>;
    set device(device: HostType<"GPUDevice", unknown> | undefined);
    /** Is never set. */
    get adapter(): HostType<"GPUAdapter", unknown>;
    set adapter(adapter: unknown);
    forceFallbackAdapter?: boolean | undefined;
    powerPreference?: "high-performance" | "low-power" | undefined;
    profiling: Settings<{ mode: "default" | "off"; ondata: (data: WebGpuProfilingData) => void }>;
    profilingMode?: "default" | "off" | undefined;
    validateInputContent?: boolean | undefined;
  }

  interface WebGpuProfilingDataV1TensorMetadata {
    dataType: string;
    dims: readonly number[];
  }

  type WebGpuProfilingDataV1 = { version: 1 } & Record<
    "kernelId" | "startTime" | "endTime",
    number
  > &
    Record<"kernelName" | "kernelType" | "programName", string> &
    Record<"inputsMetadata" | "outputsMetadata", readonly WebGpuProfilingDataV1TensorMetadata[]>;
  type WebGpuProfilingData = WebGpuProfilingDataV1;
}

export const env: Env = {
  logLevel: "warning",
  // The release whose behaviour this follows.
  versions: { common: "1.31.1" },
  wasm: {},
  webgl: {} as Env.WebGLFlags,
  webgpu: { profiling: {} } as Env.WebGpuFlags,
  fourlane: {},
};
