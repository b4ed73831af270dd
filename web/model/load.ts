import { untilAborted } from "../io/abort.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import { type ModelSource, type ReadOptions, readSource } from "../io/source.ts";
import { hasLimits, type Limits } from "../wasm/limits.ts";
import { startRuntime } from "../wasm/loader.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { threadCount } from "../wasm/threads.ts";
import { importWithFiles } from "./import.ts";
import type { Model } from "./model.ts";

/** Options for `load`. If you set a limit, the model gets an engine to itself. */
export interface LoadOptions extends ReadOptions, Limits {
  /**
   * How many threads a run uses. The default, "auto", chooses by the number of cores. A page that
   * is not cross-origin isolated always gets one thread.
   */
  threads?: number | "auto" | undefined;
}

/** The engines that `load` shares between models, one for each number of threads. */
const sharedRuntimes = new Map<number, Promise<Runtime>>();

function sharedRuntime(threads: number): Promise<Runtime> {
  const runtime = sharedRuntimes.get(threads) ?? startRuntime({ threads });
  sharedRuntimes.set(threads, runtime);
  runtime.catch(() => sharedRuntimes.delete(threads));
  return runtime;
}

/**
 * Loads an ONNX model. Models that you load this way share an engine, which starts while the first
 * of them downloads.
 */
export async function load(source: ModelSource, options?: LoadOptions): Promise<Model> {
  const threads = threadCount(options?.threads);
  const checked = checkedReadOptions(options);
  const { maxMemoryBytes, maxLoopIterations } = options ?? {};
  const isAlone = hasLimits(options);
  const starting = isAlone
    ? startRuntime({ threads, maxMemoryBytes, maxLoopIterations })
    : sharedRuntime(threads);
  try {
    const [runtime, bytes] = await Promise.all([
      untilAborted(starting, checked.signal),
      readSource(source, checked),
    ]);
    const model = await importWithFiles(runtime, bytes, source, checked);
    if (isAlone) model.addDependent(runtime);
    return model;
  } catch (error) {
    if (isAlone) starting.then((runtime) => runtime.dispose()).catch(() => {});
    throw error;
  }
}
