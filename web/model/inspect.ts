import { FourlaneError } from "../base/errors.ts";
import type { TensorInfo } from "../base/tensor.ts";
import { readModelFile } from "../io/model_file.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import type { ModelSource, Progress, ReadOptions } from "../io/source.ts";
import type { OutlineSink } from "../wasm/exports.ts";
import { offerFiles } from "../wasm/files.ts";
import { startRuntime } from "../wasm/loader.ts";
import type { EngineName, InitOptions } from "../wasm/options.ts";
import { importWithFiles } from "./import.ts";

/** Like `TensorInfo`, but the type may be one that Fourlane does not support, such as "string". */
export interface DeclaredTensor extends Omit<TensorInfo, "type"> {
  readonly type: string;
}

/** How often a model uses one operator. */
export interface OperatorCount {
  /** The operator's name. It starts with the domain, unless that is ONNX's default one. */
  name: string;
  /** The number of nodes. A node in a subgraph or a function counts once, however often it runs. */
  count: number;
  /**
   * Whether Fourlane has this operator. A node may still use a type or an attribute that is
   * unsupported.
   */
  isSupported: boolean;
}

/** What a model is made of, whether or not it can run. */
export interface Inspection {
  /** The size of the file, plus that of any external data that could be read. */
  bytes: number;
  /** The version of ONNX's default operator set that the file was written for. */
  opset: number;
  /** The inputs that you must feed. */
  inputs: DeclaredTensor[];
  /** The outputs that a run returns. */
  outputs: DeclaredTensor[];
  /** The names of the files in which the model keeps its weights. */
  externalData: string[];
  /** The operators in the file, before any optimization, with the most frequent first. */
  operators: OperatorCount[];
  /** The engine that `load` needs for this model, or null if neither can load it. */
  engine: EngineName | null;
  /** The operators for which the model needs the full engine, whether by their names or types. */
  needsFull: string[];
  /**
   * The error that `load` would throw, or null if the model loads. An `unsupported` error lists
   * everything that is missing.
   */
  error: FourlaneError | null;
}

const declared = ({ name, type, shape }: TensorInfo): DeclaredTensor => ({ name, type, shape });

/**
 * Describes a model, and tells you whether Fourlane can load it. It throws only if the file cannot
 * be read as ONNX.
 */
export async function inspect(
  source: ModelSource,
  options?: ReadOptions & Omit<InitOptions, "engine" | "threads">,
): Promise<Inspection> {
  const checked = checkedReadOptions(options);
  let bytes = 0;
  const onProgress = (progress: Progress): void => {
    bytes = progress.loaded;
    checked.onProgress?.(progress);
  };
  const reading = { ...checked, onProgress };
  const file = await readModelFile(source, reading);
  const runtime = await startRuntime({ ...options, engine: "full", threads: 1 });
  try {
    const operators: OperatorCount[] = [];
    const sink: OutlineSink = {
      opset: 0,
      inputs: [],
      outputs: [],
      externalData: [],
      add: (name, count, isSupported) => operators.push({ name, count, isSupported }),
    };
    runtime.check(runtime.full.outlineModel(offerFiles(runtime, file.bytes), sink));
    let error: FourlaneError | null = null;
    const model = await importWithFiles(runtime, file, reading).catch((thrown) => {
      if (!(thrown instanceof FourlaneError) || thrown.code === "aborted") throw thrown;
      error = thrown;
    });
    const needsFull = model?.fullOperators() ?? [];
    return {
      bytes,
      opset: sink.opset,
      inputs: sink.inputs.filter((port) => !port.hasDefault).map(declared),
      outputs: (model?.outputs ?? sink.outputs).map(declared),
      externalData: [...new Set(sink.externalData)],
      operators: operators.sort((a, b) => b.count - a.count),
      engine: model ? (needsFull.length > 0 ? "full" : "lite") : null,
      needsFull,
      error,
    };
  } finally {
    runtime.dispose();
  }
}
