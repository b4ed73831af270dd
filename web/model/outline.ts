// Reads what a model's file declares, without its weights.
import type { TensorInfo } from "../base/tensor.ts";
import { closeFiles, type ModelFile, readModelFile } from "../io/model_file.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import type { ModelSource, ReadOptions } from "../io/source.ts";
import type { OutlineSink, Port } from "../wasm/exports.ts";
import { offerFiles } from "../wasm/files.ts";
import { startRuntime } from "../wasm/loader.ts";
import type { InitOptions } from "../wasm/options.ts";
import type { Runtime } from "../wasm/runtime.ts";

/** Like `TensorInfo`, but the type may be one that Fourlane does not support, such as "complex64". */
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

/** What a model's file declares, whether or not it can run. */
export interface Outline {
  /** The version of ONNX's default operator set that the file was written for. */
  opset: number;
  /** The inputs that you must feed. */
  inputs: DeclaredTensor[];
  /** The outputs that a run returns. */
  outputs: DeclaredTensor[];
  /** The file's `metadata_props`, as in `Model.metadata`. */
  metadata: Record<string, string>;
  /** The names of the files in which the model keeps its weights. */
  externalData: string[];
  /** The operators in the file, before any optimization, with the most frequent first. */
  operators: OperatorCount[];
}

/** @internal */
export const declared = ({ hasDefault: _, ...info }: TensorInfo & Partial<Port>): DeclaredTensor =>
  info;

/** @internal */
export function readOutline(runtime: Runtime, file: ModelFile): Outline {
  const operators: OperatorCount[] = [];
  const sink: OutlineSink = {
    opset: 0,
    inputs: [],
    outputs: [],
    externalData: [],
    metadata: [],
    add: (name, count, isSupported) => operators.push({ name, count, isSupported }),
  };
  const offered = offerFiles(runtime, file.contents);
  const isOutlined = runtime.full.outlineModel(offered, sink);
  if (offered.failure) throw offered.failure;
  runtime.check(isOutlined);
  return {
    opset: sink.opset,
    inputs: sink.inputs.filter((port) => !port.hasDefault).map(declared),
    outputs: sink.outputs.map(declared),
    metadata: Object.fromEntries(sink.metadata),
    externalData: [...new Set(sink.externalData)],
    operators: operators.sort((a, b) => b.count - a.count),
  };
}

/**
 * Describes a model without loading it, so it is quick, and needs no external data. To learn
 * whether the model can run, use `inspect` or `load`. It throws if the file cannot be read as ONNX.
 */
export async function outline(
  source: ModelSource,
  options?: Pick<ReadOptions, "signal" | "onProgress"> & Pick<InitOptions, "simd" | "wasm">,
): Promise<Outline> {
  const file = await readModelFile(source, checkedReadOptions(options));
  let runtime: Runtime | undefined;
  try {
    runtime = await startRuntime({ ...options, engine: "full", threads: 1 });
    return readOutline(runtime, file);
  } finally {
    runtime?.dispose();
    closeFiles(file);
  }
}
