// Starts the workers of an engine.

import { FourlaneError } from "../base/errors.ts";
import { described, reasonOf } from "../base/messages.ts";
import { nodeModule } from "../base/node.ts";
import { type Thread as AnyThread, spawn } from "../io/workers.ts";
import type { Runtime } from "./runtime.ts";

/** All that a worker is ever sent. */
export interface WorkerStart {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  /** The place of the worker's function in the module's table, and its first two arguments. */
  entry: number;
  stack: number;
  thread: number;
}

type Thread = AnyThread<WorkerStart>;

const maxThreads = 64;
/** Five seconds, in ticks, so that time for which the caller's thread was busy hardly counts. */
const startTimeout = { ticks: 50, milliseconds: 100 };

export function canShareMemory(): boolean {
  return typeof SharedArrayBuffer !== "undefined" && globalThis.crossOriginIsolated !== false;
}

/** Past four, a machine's threads are mostly second ones of a core, or slow cores. */
function automaticCount(): number {
  const os = nodeModule<{ availableParallelism(): number }>("node:os");
  if (!canShareMemory() || (os === undefined && typeof Worker === "undefined")) return 1;
  const all = os?.availableParallelism() ?? globalThis.navigator?.hardwareConcurrency ?? 1;
  return all <= 4 ? all : Math.min(8, Math.max(4, all >> 1));
}

/** The number that the option asks for. As in onnxruntime, 0 is "auto". */
export function threadCount(threads: unknown): number {
  if (threads === undefined || threads === "auto" || threads === 0) return automaticCount();
  if (typeof threads === "number" && Number.isInteger(threads) && threads > 0)
    return Math.min(threads, maxThreads);
  const message = `threads must be "auto" or a whole number, but is ${described(threads)}`;
  throw new FourlaneError("initFailed", message);
}

export function warnOfOneThread(cause: unknown): void {
  console.warn(
    `Fourlane runs on one thread, since its workers could not start: ${reasonOf(cause)}`,
  );
}

const inPage = (): Worker =>
  new Worker(new URL("./thread.js", import.meta.url), { type: "module" });

/** Adds each worker to `workers`. Their listeners outlive this, so no runtime is in their reach. */
function spawnAll(starts: readonly WorkerStart[], workers: Thread[]): Promise<void> {
  let timer: ReturnType<typeof setInterval> | undefined;
  return new Promise<void>((resolve, reject) => {
    let ticks = 0;
    timer = setInterval(
      () => ++ticks >= startTimeout.ticks && reject("they did not answer in time"),
      startTimeout.milliseconds,
    );
    let waiting = starts.length;
    for (const start of starts) {
      const worker = spawn<WorkerStart, unknown>(
        "./thread.js",
        inPage,
        () => --waiting === 0 && resolve(),
        reject,
      );
      workers.push(worker);
      worker.postMessage(start);
    }
  }).finally(() => clearInterval(timer));
}

function terminate(workers: readonly Thread[]): void {
  for (const worker of workers) worker.terminate();
}

/** Workers would keep the memory of an engine that is dropped without `dispose`. */
let droppedEngines: FinalizationRegistry<Thread[]> | undefined;

/** Never fails: without all its workers, the engine stays on one thread. */
export async function startWorkers(
  runtime: Runtime,
  module: WebAssembly.Module,
  threads: number,
): Promise<void> {
  const { wasm } = runtime;
  const workers: Thread[] = [];
  try {
    const starts: WorkerStart[] = [];
    for (let thread = 1; thread < threads; thread++) {
      const stack = runtime.check(wasm.newStack());
      starts.push({ module, memory: wasm.wasmMemory, entry: wasm.workerEntry(), stack, thread });
    }
    await spawnAll(starts, workers);
    droppedEngines ??= new FinalizationRegistry(terminate);
    droppedEngines.register(runtime, workers);
    wasm.useThreads(threads);
    runtime.workers = workers;
  } catch (cause) {
    wasm.stopWorkers();
    terminate(workers);
    warnOfOneThread(cause);
  }
}
