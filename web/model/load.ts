import { untilAborted } from "../io/abort.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import { type ModelSource, type ReadOptions, readSource } from "../io/source.ts";
import { hasLimits, type Limits } from "../wasm/limits.ts";
import { startRuntime } from "../wasm/loader.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { threadCount } from "../wasm/threads.ts";
import { importWithFiles } from "./import.ts";
import type { Model } from "./model.ts";

/** With a limit, the model gets an engine to itself. */
export interface LoadOptions extends ReadOptions, Limits {
  /** The threads of a run. The default, "auto", is one on a page that is not cross-origin isolated. */
  threads?: number | "auto" | undefined;
}

/** By their count of threads. */
const sharedRuntimes = new Map<number, Promise<Runtime>>();

function sharedRuntime(threads: number): Promise<Runtime> {
  const runtime = sharedRuntimes.get(threads) ?? startRuntime({ threads });
  sharedRuntimes.set(threads, runtime);
  runtime.catch(() => sharedRuntimes.delete(threads));
  return runtime;
}

/** Loads an ONNX model into a shared engine, which starts while the model downloads. */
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
