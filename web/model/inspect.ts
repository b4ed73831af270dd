import { FourlaneError } from "../base/errors.ts";
import type { FetcherFor } from "../io/cache_hooks.ts";
import { closeFiles, readModelFile } from "../io/model_file.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import type { ModelSource, Progress, ReadOptions } from "../io/source.ts";
import { startRuntime } from "../wasm/loader.ts";
import type { EngineName, InitOptions } from "../wasm/options.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { withCache } from "./cache.ts";
import { importWithFiles } from "./import.ts";
import { declared, type Outline, readOutline } from "./outline.ts";

/** What a model is made of, and whether it can run. */
export interface Inspection extends Outline {
  /** The size of the file, plus that of any external data that could be read. */
  bytes: number;
  /** The engine that `load` needs for this model, or null if neither can load it. */
  engine: EngineName | null;
  /** The operators, and kinds of values such as "string" or "a sequence", for which it needs the full engine. */
  needsFull: string[];
  /**
   * The error that `load` would throw, or null if the model loads. An `unsupported` error lists
   * everything that is missing.
   */
  error: FourlaneError | null;
}

/**
 * Describes a model, and tells you whether Fourlane can load it. It throws only if the file cannot
 * be read as ONNX.
 */
export async function inspect(
  source: ModelSource,
  options?: ReadOptions & Omit<InitOptions, "engine" | "threads">,
): Promise<Inspection> {
  const checked = checkedReadOptions(options);
  return withCache(source, checked, (fetcherFor) =>
    inspectOnce(source, options, checked, fetcherFor),
  );
}

async function inspectOnce(
  source: ModelSource,
  options: InitOptions | undefined,
  checked: ReadOptions,
  fetcherFor: FetcherFor | undefined,
): Promise<Inspection> {
  let bytes = 0;
  const onProgress = (progress: Progress): void => {
    bytes = progress.loaded;
    checked.onProgress?.(progress);
  };
  const reading = { ...checked, onProgress };
  const file = await readModelFile(source, reading, fetcherFor);
  let runtime: Runtime | undefined;
  try {
    runtime = await startRuntime({ ...options, engine: "full", threads: 1 });
    const found = readOutline(runtime, file);
    let error: FourlaneError | null = null;
    const model = await importWithFiles(runtime, file, reading).catch((thrown) => {
      if (!(thrown instanceof FourlaneError) || thrown.code === "aborted") throw thrown;
      error = thrown;
    });
    const needsFull = model?.fullOperators() ?? [];
    return {
      bytes,
      ...found,
      outputs: model?.outputs.map(declared) ?? found.outputs,
      engine: model ? (needsFull.length > 0 ? "full" : "lite") : null,
      needsFull,
      error,
    };
  } finally {
    runtime?.dispose();
    closeFiles(file);
  }
}
