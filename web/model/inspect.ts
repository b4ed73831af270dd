import { FourlaneError } from "../base/errors.ts";
import type { TensorInfo } from "../base/tensor.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import { type ModelSource, type Progress, type ReadOptions, readSource } from "../io/source.ts";
import type { OutlineSink } from "../wasm/exports.ts";
import { offerFiles } from "../wasm/files.ts";
import { startRuntime } from "../wasm/loader.ts";
import type { InitOptions } from "../wasm/options.ts";
import { importWithFiles } from "./import.ts";

/** As `TensorInfo`, but its type may be one that the engine lacks, such as "string". */
export interface DeclaredTensor extends Omit<TensorInfo, "type"> {
  readonly type: string;
}

export interface OperatorCount {
  /** With its domain, unless that is the default. */
  name: string;
  /** The nodes of a subgraph or a function count once, however often they run. */
  count: number;
  /** Whether the engine has the operator. It may still lack a type or an attribute of it. */
  isSupported: boolean;
}

/** What a model is made of, whether or not it can run. */
export interface Inspection {
  /** Of the file, and of its external data as far as that could be read. */
  bytes: number;
  /** Of the default domain. */
  opset: number;
  inputs: DeclaredTensor[];
  outputs: DeclaredTensor[];
  /** The names of the files that it keeps weights in. */
  externalData: string[];
  /** As the file has them, the commonest first. */
  operators: OperatorCount[];
  /** What `load` would throw, such as the list of all that is unsupported, or else null. */
  error: FourlaneError | null;
}

const declared = ({ name, type, shape }: TensorInfo): DeclaredTensor => ({ name, type, shape });

/** Describes a model, and tries to load it. It throws only if the file cannot be read as ONNX. */
export async function inspect(
  source: ModelSource,
  options?: ReadOptions & Omit<InitOptions, "threads">,
): Promise<Inspection> {
  const checked = checkedReadOptions(options);
  let bytes = 0;
  const onProgress = (progress: Progress): void => {
    bytes = progress.loaded;
    checked.onProgress?.(progress);
  };
  const reading = { ...checked, onProgress };
  const file = await readSource(source, reading);
  const runtime = await startRuntime({ ...options, threads: 1 });
  try {
    const operators: OperatorCount[] = [];
    const sink: OutlineSink = {
      opset: 0,
      inputs: [],
      outputs: [],
      externalData: [],
      add: (name, count, isSupported) => operators.push({ name, count, isSupported }),
    };
    runtime.check(runtime.wasm.outlineModel(offerFiles(runtime, file), sink));
    let error: FourlaneError | null = null;
    const model = await importWithFiles(runtime, file, source, reading).catch((thrown) => {
      if (!(thrown instanceof FourlaneError) || thrown.code === "aborted") throw thrown;
      error = thrown;
    });
    return {
      bytes,
      opset: sink.opset,
      inputs: sink.inputs.filter((port) => !port.hasDefault).map(declared),
      outputs: (model?.outputs ?? sink.outputs).map(declared),
      externalData: [...new Set(sink.externalData)],
      operators: operators.sort((a, b) => b.count - a.count),
      error,
    };
  } finally {
    runtime.dispose();
  }
}
