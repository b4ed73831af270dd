import { disposeKey, type Resource } from "./disposable.ts";
import { FourlaneError } from "./errors.ts";
import { Graph } from "./graph/graph.ts";
import { startRuntime, startRuntimeSync } from "./loader.ts";
import { described } from "./messages.ts";
import { LoadedModel, type Model } from "./model.ts";
import { Operators } from "./operators.ts";
import type { Runtime } from "./runtime.ts";
import {
  asBytes,
  type Bytes,
  checkNotAborted,
  type ModelSource,
  type ReadOptions,
  readSource,
  untilAborted,
} from "./source.ts";

export interface EngineInfo {
  /** The build that is running. */
  readonly simd: "relaxed" | "simd128";
  /** The threads that a run uses. */
  readonly threads: number;
  /** The size of the engine's memory, which grows as needed and never shrinks. */
  readonly heapBytes: number;
}

export interface InitOptions {
  /** How many threads to use. For now every value means one. */
  threads?: number | "auto" | undefined;
  /** The engine's wasm, where the package's own file cannot be found. */
  wasm?: string | URL | Response | Bytes | WebAssembly.Module | undefined;
  /** Chooses the build. By default it is "relaxed" wherever the host has relaxed SIMD. */
  simd?: "relaxed" | "simd128" | undefined;
}

export interface LoadOptions extends ReadOptions {
  /** How many threads to use. For now every value means one. */
  threads?: number | "auto" | undefined;
}

/** An instance of the engine, with its own memory. Disposing it disposes its models. */
export interface Engine extends Resource {
  /** Always current. */
  readonly info: EngineInfo;
  /** Loads an ONNX model. */
  load(source: ModelSource, options?: ReadOptions): Promise<Model>;
  /** Loads an ONNX model from bytes, without waiting. */
  loadSync(bytes: Bytes): Model;
  /** Softmax, SELU, the losses and sequence pooling, and their gradients, straight on arrays. */
  readonly ops: Operators;
  /** Starts an empty graph, to build models from. */
  graph(): Graph;
}

function checkThreads(threads: unknown): void {
  if (threads === undefined || threads === "auto") return;
  if (typeof threads === "number" && Number.isInteger(threads) && threads >= 0) return;
  const message = `threads must be "auto" or a whole number, but is ${described(threads)}`;
  throw new FourlaneError("initFailed", message);
}

function checkedReadOptions(options: ReadOptions | null | undefined): ReadOptions {
  const signal = options?.signal ?? undefined;
  const onProgress = options?.onProgress ?? undefined;
  if (signal !== undefined && typeof signal.addEventListener !== "function") {
    throw new FourlaneError(
      "badInput",
      `signal must be an AbortSignal, but is ${described(signal)}`,
    );
  }
  if (onProgress !== undefined && typeof onProgress !== "function") {
    const message = `onProgress must be a function, but is ${described(onProgress)}`;
    throw new FourlaneError("badInput", message);
  }
  checkNotAborted(signal);
  return { signal, onProgress };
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
      threads: 1,
      get heapBytes() {
        return runtime.isDisposed ? 0 : runtime.words.byteLength;
      },
    });
  }

  async load(source: ModelSource, options?: ReadOptions): Promise<Model> {
    this.#runtime.checkAlive();
    const checked = checkedReadOptions(options);
    const bytes = await readSource(source, checked);
    checkNotAborted(checked.signal);
    return this.loadSync(bytes);
  }

  loadSync(source: Bytes): Model {
    const runtime = this.#runtime;
    runtime.checkAlive();
    const given = asBytes(source);
    if (given === undefined) {
      const message = `loadSync takes the bytes of a model, but got ${described(source)}`;
      throw new FourlaneError("badModel", message);
    }
    const bytes = runtime.holds(given) ? given.slice() : given;
    const read = (offset: number, count: number, to: number): void => {
      new Uint8Array(runtime.words.buffer, to, count).set(bytes.subarray(offset, offset + count));
    };
    return new LoadedModel(runtime, runtime.check(runtime.wasm.loadModel(read, bytes.length)));
  }

  graph(...source: unknown[]): Graph {
    if (source[0] !== undefined) {
      throw new FourlaneError(
        "unsupported",
        "a graph starts empty, and cannot be made from a file",
      );
    }
    return new Graph(this.#runtime);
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
  checkThreads(options?.threads);
  return new WasmEngine(await startRuntime(options?.wasm ?? undefined, options?.simd));
}

/**
 * Starts an engine where nothing can be awaited or fetched, such as in an AudioWorklet. `wasm` is
 * the package's `fourlane/fourlane.wasm`.
 */
export function initSync(options: { wasm: Bytes | WebAssembly.Module }): Engine {
  return new WasmEngine(startRuntimeSync(options?.wasm));
}

let sharedEngine: Promise<Engine> | undefined;

/** Loads an ONNX model into the shared engine, which starts while the model downloads. */
export async function load(source: ModelSource, options?: LoadOptions): Promise<Model> {
  checkThreads(options?.threads);
  const checked = checkedReadOptions(options);
  sharedEngine ??= init().catch((error: unknown) => {
    sharedEngine = undefined;
    throw error;
  });
  const [engine, bytes] = await Promise.all([
    untilAborted(sharedEngine, checked.signal),
    readSource(source, checked),
  ]);
  checkNotAborted(checked.signal);
  return engine.loadSync(bytes);
}
