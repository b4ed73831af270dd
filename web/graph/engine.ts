import type { Bytes } from "../base/bytes.ts";
import { disposeKey, type Resource } from "../base/disposable.ts";
import type { ExternalData } from "../io/external_data.ts";
import { closeFiles, readModelFile } from "../io/model_file.ts";
import type { ModelSource, ReadOptions } from "../io/source.ts";
import { withCache } from "../model/cache.ts";
import { importSync, importWithFiles, offerBytes } from "../model/import.ts";
import type { Model } from "../model/model.ts";
import { checkedLoadOptions, checkedModelOptions, type ModelOptions } from "../model/options.ts";
import { type Limits, refuseLimits } from "../wasm/limits.ts";
import { startRuntime, startRuntimeSync } from "../wasm/loader.ts";
import type { EngineName, InitOptions } from "../wasm/options.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { Graph } from "./graph.ts";
import { Operators } from "./operators.ts";

let hasWarnedOfGpu = false;

/** It is no error, since released programs may pass any option. */
function warnOfGpu(options: object | undefined): void {
  if (hasWarnedOfGpu || (Object(options).device ?? "cpu") === "cpu") return;
  hasWarnedOfGpu = true;
  console.warn('An engine\'s models run on the CPU, whatever "device" says. For the GPU, use load');
}

/** Facts about a running engine. */
export interface EngineInfo {
  /** Which of the two engines this is. */
  readonly engine: EngineName;
  /** Which build of the engine is running. */
  readonly simd: "relaxed" | "simd128";
  /** How many threads a run uses. */
  readonly threads: number;
  /** The size of the engine's memory, which grows as needed and never shrinks. */
  readonly heapBytes: number;
}

/** Options for loading a model from bytes. */
export interface LoadSyncOptions {
  /** The bytes of the files in which the model keeps its weights. */
  externalData?: ExternalData<Bytes> | undefined;
}

/** An instance of the engine, with its own memory. Disposing it disposes its models. */
export interface Engine extends Resource {
  /** The engine's build, its number of threads, and the current size of its memory. */
  readonly info: EngineInfo;
  /** Loads an ONNX model into this engine. */
  load<Results = unknown>(
    source: ModelSource,
    options?: ReadOptions & ModelOptions,
  ): Promise<Model<Results>>;
  /** Loads an ONNX model from bytes, synchronously. */
  loadSync<Results = unknown>(
    bytes: Bytes,
    options?: LoadSyncOptions & ModelOptions,
  ): Model<Results>;
  /**
   * Softmax, SELU, the losses and sequence pooling, with their gradients. You call them directly on
   * arrays, without a model.
   */
  readonly ops: Operators;
  /**
   * Creates a graph, from which you can build or train models. It starts empty, unless you pass the
   * bytes of an ONNX file.
   */
  graph(bytes?: Bytes, options?: LoadSyncOptions): Graph;
}

class WasmEngine implements Engine {
  readonly info: EngineInfo;
  readonly ops: Operators;
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.ops = new Operators(runtime);
    this.info = Object.freeze({
      engine: runtime.engine,
      simd: runtime.wasm.instructionSet(),
      threads: runtime.workers.length + 1,
      get heapBytes() {
        return runtime.isDisposed ? 0 : runtime.words.byteLength;
      },
    });
  }

  async load<Results>(
    source: ModelSource,
    options?: ReadOptions & ModelOptions,
  ): Promise<Model<Results>> {
    this.#runtime.checkAlive();
    refuseLimits(options);
    warnOfGpu(options);
    const checked = checkedLoadOptions(options);
    return withCache(source, checked, async (fetcherFor) => {
      const file = await readModelFile(source, checked, fetcherFor);
      try {
        return (await importWithFiles(this.#runtime, file, checked)) as Model as Model<Results>;
      } finally {
        closeFiles(file);
      }
    });
  }

  loadSync<Results>(source: Bytes, options?: LoadSyncOptions & ModelOptions): Model<Results> {
    this.#runtime.checkAlive();
    refuseLimits(options);
    warnOfGpu(options);
    const checked = checkedModelOptions(options);
    return importSync(this.#runtime, source, options?.externalData, checked) as Model<Results>;
  }

  graph(source?: Bytes, options?: LoadSyncOptions): Graph {
    const runtime = this.#runtime;
    refuseLimits(options);
    if (source === undefined) return new Graph(runtime);
    return new Graph(runtime, offerBytes(runtime, "graph", source, options?.externalData));
  }

  dispose(): void {
    this.#runtime.dispose();
  }

  [disposeKey](): void {
    this.dispose();
  }
}

/** Starts an engine with its own memory and threads. If it fails, you can call it again. */
export async function init(options?: InitOptions): Promise<Engine> {
  return new WasmEngine(await startRuntime(options));
}

/**
 * Starts an engine synchronously, for places that cannot await or fetch, such as an AudioWorklet.
 * Pass the contents of `fourlane/fourlane.wasm` as `wasm`, or of `fourlane/fourlane-lite.wasm` if
 * you only run models.
 */
export function initSync(options: { wasm: Bytes | WebAssembly.Module } & Limits): Engine {
  return new WasmEngine(startRuntimeSync(options));
}
