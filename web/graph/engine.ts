import type { Bytes } from "../base/bytes.ts";
import { disposeKey, type Resource } from "../base/disposable.ts";
import type { ExternalData } from "../io/external_data.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import { type ModelSource, type ReadOptions, readSource } from "../io/source.ts";
import { importSync, importWithFiles, offerBytes } from "../model/import.ts";
import type { Model } from "../model/model.ts";
import { type Limits, refuseLimits } from "../wasm/limits.ts";
import { startRuntime, startRuntimeSync } from "../wasm/loader.ts";
import type { InitOptions } from "../wasm/options.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { Graph } from "./graph.ts";
import { Operators } from "./operators.ts";

export interface EngineInfo {
  /** The build that is running. */
  readonly simd: "relaxed" | "simd128";
  /** The threads that a run uses. */
  readonly threads: number;
  /** The size of the engine's memory, which grows as needed and never shrinks. */
  readonly heapBytes: number;
}

export interface LoadSyncOptions {
  /** The files that the model keeps its weights in. */
  externalData?: ExternalData<Bytes> | undefined;
}

/** An instance of the engine, with its own memory. Disposing it disposes its models. */
export interface Engine extends Resource {
  /** Always current. */
  readonly info: EngineInfo;
  /** Loads an ONNX model. */
  load(source: ModelSource, options?: ReadOptions): Promise<Model>;
  /** Loads an ONNX model from bytes, without waiting. */
  loadSync(bytes: Bytes, options?: LoadSyncOptions): Model;
  /** Softmax, SELU, the losses and sequence pooling, and their gradients, straight on arrays. */
  readonly ops: Operators;
  /** Starts a graph to build and train models from: an empty one, or that of an ONNX file. */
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
      simd: runtime.wasm.instructionSet(),
      threads: runtime.workers.length + 1,
      get heapBytes() {
        return runtime.isDisposed ? 0 : runtime.words.byteLength;
      },
    });
  }

  async load(source: ModelSource, options?: ReadOptions): Promise<Model> {
    this.#runtime.checkAlive();
    refuseLimits(options);
    const checked = checkedReadOptions(options);
    return importWithFiles(this.#runtime, await readSource(source, checked), source, checked);
  }

  loadSync(source: Bytes, options?: LoadSyncOptions): Model {
    this.#runtime.checkAlive();
    refuseLimits(options);
    return importSync(this.#runtime, source, options?.externalData);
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

/** Starts an engine of your own. If that fails, it can be tried again. */
export async function init(options?: InitOptions): Promise<Engine> {
  return new WasmEngine(await startRuntime(options));
}

/**
 * Starts an engine where nothing can be awaited or fetched, such as in an AudioWorklet. `wasm` is
 * the package's `fourlane/fourlane.wasm`.
 */
export function initSync(options: { wasm: Bytes | WebAssembly.Module } & Limits): Engine {
  return new WasmEngine(startRuntimeSync(options));
}
