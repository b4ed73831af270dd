// `InferenceSession` as programs see it: the class, and onnxruntime's types under its name.

import type { HostType } from "../base/host.ts";
import type { Tensor as PlainTensor } from "../base/tensor.ts";
import type { MapLike, ModelMap } from "../base/values.ts";
import type { ModelSource } from "../io/source.ts";
import type { LoraAdapter } from "./backends.ts";
import type { OtherSettings, Settings } from "./loose_types.ts";
import { InferenceSession as SessionClass } from "./session.ts";
import type { Tensor } from "./tensor_types.ts";

/** onnxruntime's session, on a model of Fourlane's. */
export interface InferenceSession extends SessionClass {}
export const InferenceSession = SessionClass;

export type InferenceSessionFactory = Pick<typeof SessionClass, "create">;

export type FileUrlOrPath = string;
export type FileBlob = Blob;
export type FileData = ArrayBufferLike | Uint8Array;
export type FileType = FileUrlOrPath | FileBlob | FileData;

export interface ExternalDataFileDescription {
  /** The name that the model has for the file. */
  path: string;
  data: FileType;
}

export type ExternalDataFileType = ExternalDataFileDescription | FileUrlOrPath;

export interface OnnxModelOptions {
  externalData?: readonly ExternalDataFileType[];
}

type Severity = 0 | 1 | 2 | 3 | 4;
type CacheMode = "bucket" | "disabled" | "lazyRelease" | "simple";
type Provider<Name, Members = unknown> = { readonly name: Name } & Settings<Members>;

export declare namespace InferenceSession {
  /** The options that have no comment are ignored. */
  interface SessionOptions extends OtherSettings {
    /**
     * The session takes the GPU if "webgpu" comes before any "wasm" and "cpu".
     * `{ name: "webgpu", device }` gives it your own GPUDevice.
     */
    executionProviders?: readonly ExecutionProviderConfig[] | undefined;
    /** With "gpu-buffer", a session on the GPU leaves all outputs there, or those of these names. */
    preferredOutputLocation?:
      | Tensor.DataLocation
      | Readonly<Record<string, Tensor.DataLocation>>
      | undefined;
    /** The files of the model's weights. You need not list those that lie beside it. */
    externalData?: readonly (string | { path: string; data: ModelSource })[] | undefined;
    /** Fixes named sizes, in the metadata and for the feeds. */
    freeDimensionOverrides?: Readonly<Record<string, number>> | undefined;
    /** In Node, unless `env.wasm.numThreads` is set. */
    intraOpNumThreads?: number | undefined;
    enableCpuMemArena?: boolean | undefined;
    enableGraphCapture?: boolean | undefined;
    enableMemPattern?: boolean | undefined;
    enableProfiling?: boolean | undefined;
    epContextDataRead?: { callback: (name: string) => Uint8Array; maxDataSize: number } | undefined;
    executionMode?: "parallel" | "sequential" | undefined;
    extra?: Record<string, unknown> | undefined;
    graphOptimizationLevel?: "all" | "basic" | "disabled" | "extended" | "layout" | undefined;
    interOpNumThreads?: number | undefined;
    logId?: string | undefined;
    logSeverityLevel?: Severity | undefined;
    logVerbosityLevel?: number | undefined;
    optimizedModelFilePath?: string | undefined;
    profileFilePrefix?: string | undefined;
  }

  /** All but `terminate` are ignored. */
  interface RunOptions extends OtherSettings {
    terminate?: boolean | undefined;
    activeLoraAdapters?: readonly LoraAdapter[] | undefined;
    extra?: Record<string, unknown> | undefined;
    logSeverityLevel?: Severity | undefined;
    logVerbosityLevel?: number | undefined;
    tag?: string | undefined;
  }

  interface ValueMetadataBase {
    readonly name: string;
  }

  interface TensorValueMetadata extends ValueMetadataBase {
    readonly isTensor: true;
    readonly type: Tensor.Type;
    /** A free size is its name, or "". */
    readonly shape: readonly (number | string)[];
  }

  /** For a sequence, a map or an optional. `type` and `shape` describe the values inside. */
  interface NonTensorValueMetadata extends Omit<TensorValueMetadata, "isTensor"> {
    readonly isTensor: false;
  }

  type ValueMetadata = TensorValueMetadata | NonTensorValueMetadata;

  /** A tensor of this package, of a copy of it, or of onnxruntime. */
  interface TensorLike {
    readonly type: string;
    readonly data: unknown;
    readonly dims: readonly number[];
    readonly location?: string;
    readonly gpuBuffer?: unknown;
  }

  type ReturnType = Record<string, Tensor>;
  type OnnxValueMapType = ReturnType;
  type NullableOnnxValueMapType = Readonly<Record<string, Tensor | null>>;
  type FeedsType = Readonly<OnnxValueMapType>;
  /** All that `run` takes: anything like a tensor, and sequences, maps and optionals. */
  type ValueFeeds = Readonly<
    Record<string, TensorLike | PlainTensor | MapLike | readonly (TensorLike | MapLike)[] | null>
  >;
  /** What an output can be. `run`'s results are typed as tensors, so cast any other to its part of this. */
  type Value = Tensor | Tensor[] | ModelMap | ModelMap[] | null;
  /** Names, or for each name null or a tensor to write into. */
  type FetchesType = readonly string[] | Readonly<Record<string, TensorLike | null>>;

  type ExecutionProviderName = keyof ExecutionProviderOptionMap;
  type ExecutionProviderConfig =
    string | ExecutionProviderOption | ExecutionProviderOptionMap[ExecutionProviderName];

  interface ExecutionProviderOption {
    readonly name: string;
  }

  interface ExecutionProviderOptionMap {
    coreml: CoreMLExecutionProviderOption;
    cpu: CpuExecutionProviderOption;
    cuda: CudaExecutionProviderOption;
    dml: DmlExecutionProviderOption;
    nnapi: NnapiExecutionProviderOption;
    qnn: QnnExecutionProviderOption;
    tensorrt: TensorRtExecutionProviderOption;
    wasm: WebAssemblyExecutionProviderOption;
    webgl: WebGLExecutionProviderOption;
    webgpu: WebGpuExecutionProviderOption;
    webnn: WebNNExecutionProviderOption;
    xnnpack: XnnpackExecutionProviderOption;
  }

  /** All but `device` are ignored. */
  type WebGpuExecutionProviderOption = Provider<
    "webgpu",
    Record<`${"default" | "queryResolve" | "storage" | "uniform"}BufferCacheMode`, CacheMode> & {
      device: HostType<"GPUDevice", unknown>;
      enableMatmulFp32Accumulation: boolean;
      enableRobustness: boolean;
      forceCpuNodeNames: readonly string[];
      preferredLayout: "NCHW" | "NHWC";
      validationMode: "basic" | "disabled" | "full" | "wgpuOnly";
    }
  >;
  type WebAssemblyExecutionProviderOption = Provider<"wasm">;
  type CpuExecutionProviderOption = Provider<"cpu", { useArena: boolean }>;

  // A session passes over the providers from here on.
  type CoreMLExecutionProviderOption = Provider<
    "coreml",
    { coreMlFlags: number } & Record<
      "enableOnSubgraph" | "onlyEnableDeviceWithANE" | "useCPUAndGPU" | "useCPUOnly",
      boolean
    >
  >;
  type CudaExecutionProviderOption = Provider<"cuda", { deviceId: number }>;
  type DmlExecutionProviderOption = Provider<"dml", { deviceId: number }>;
  type NnapiExecutionProviderOption = Provider<
    "nnapi",
    Record<"cpuDisabled" | "cpuOnly" | "useFP16" | "useNCHW", boolean>
  >;
  type QnnExecutionProviderOption = Provider<
    "qnn",
    { backendPath: string; backendType: string; enableFp16Precision: boolean }
  >;
  type TensorRtExecutionProviderOption = Provider<"tensorrt", { deviceId: number }>;
  type WebGLExecutionProviderOption = Provider<"webgl">;
  type XnnpackExecutionProviderOption = Provider<"xnnpack">;

  interface WebNNContextOptions {
    deviceType?: "cpu" | "gpu" | "npu";
    numThreads?: number;
    powerPreference?: "default" | "high-performance" | "low-power";
  }

  type WebNNExecutionProviderName = Provider<"webnn">;
  type WebNNOptionsWithoutMLContext = WebNNExecutionProviderName &
    WebNNContextOptions & { context?: never };
  type WebNNOptionsWithMLContext = WebNNExecutionProviderName &
    WebNNContextOptions & {
      context: HostType<"MLContext", unknown>;
      deviceType: "cpu" | "gpu" | "npu";
    };
  type WebNNOptionsWebGpu = WebNNExecutionProviderName & {
    context: HostType<"MLContext", unknown>;
    gpuDevice: HostType<"GPUDevice", unknown>;
  };
  type WebNNExecutionProviderOption =
    WebNNOptionsWithoutMLContext | WebNNOptionsWithMLContext | WebNNOptionsWebGpu;
}

/**
 * What `create` takes. An object that you declare without a type has `string` where `SessionOptions`
 * wants one of a few names, and fits all the same.
 */
export type GivenSessionOptions =
  | InferenceSession.SessionOptions
  | (OtherSettings &
      Pick<
        InferenceSession.SessionOptions,
        "externalData" | "freeDimensionOverrides" | "intraOpNumThreads"
      >);

/** The same for `run`. */
export type GivenRunOptions =
  InferenceSession.RunOptions | (OtherSettings & Pick<InferenceSession.RunOptions, "terminate">);
