// Chooses the build that suits the host, and starts it with a memory and threads.
import startModule from "fourlane:glue";
import { described, quoted, tagOf, withoutQuery } from "../base/messages.ts";
import { packagedUrl } from "./builds.ts";
import { bytesOf, compile, compileOnce, isModule, isRequested } from "./compile.ts";
import type { WasmExports } from "./exports.ts";
import { explained, initFailed } from "./init_errors.ts";
import { type CheckedLimits, checkedLimits, pageBytes } from "./limits.ts";
import type { InitOptions } from "./options.ts";
import { Runtime } from "./runtime.ts";
import { fitsTwelveSums, hasRelaxedSimd, hasSimd, type Simd } from "./simd.ts";
import { canShareMemory, startWorkers, threadCount, warnOfOneThread } from "./threads.ts";

function checkHost(): void {
  if (typeof WebAssembly === "undefined" || !hasSimd()) {
    throw initFailed("this JavaScript engine lacks WebAssembly with SIMD");
  }
}

/** 2 MB to start with, as wasm/CMakeLists.txt has it. */
function newMemory(shared: boolean, { pages }: CheckedLimits): WebAssembly.Memory {
  return new WebAssembly.Memory({ initial: 32, maximum: pages, shared });
}

/** Undefined for one thread. A phone may refuse the address space that a shared memory reserves. */
function sharedMemoryFor(threads: number, limits: CheckedLimits): WebAssembly.Memory | undefined {
  if (threads === 1) return undefined;
  try {
    if (canShareMemory()) return newMemory(true, limits);
    warnOfOneThread("the page is not cross-origin isolated");
  } catch (cause) {
    warnOfOneThread(cause);
  }
  return undefined;
}

function instantiate(
  compiled: WebAssembly.Module,
  wasmMemory: WebAssembly.Memory,
  limits: CheckedLimits,
): Runtime {
  let failure: unknown;
  const module = {
    wasmMemory,
    maxBytes: limits.pages * pageBytes,
    instantiate(imports: WebAssembly.Imports): WebAssembly.Instance {
      try {
        return new WebAssembly.Instance(compiled, imports);
      } catch (error) {
        failure = error;
        throw error;
      }
    },
  };
  // Some versions of Emscripten report a failure only through a promise.
  Promise.resolve(startModule(module)).catch(() => {});
  if (failure !== undefined) throw failure;
  const wasm = module as unknown as WasmExports;
  if (limits.loopIterations !== undefined) wasm.limitLoops(limits.loopIterations);
  if (fitsTwelveSums()) wasm.useTwelveSums();
  return new Runtime(wasm);
}

/** A caller's own module may be either kind of build, which only linking it tells. */
function instantiateEither(
  compiled: WebAssembly.Module,
  shared: WebAssembly.Memory | undefined,
  limits: CheckedLimits,
): Runtime {
  try {
    return instantiate(compiled, shared ?? newMemory(false, limits), limits);
  } catch (cause) {
    if (!(cause instanceof WebAssembly.LinkError) || !canShareMemory()) throw cause;
    return instantiate(compiled, newMemory(shared === undefined, limits), limits);
  }
}

function chosenSimd(wanted: unknown): Simd {
  checkHost();
  if (wanted !== undefined && wanted !== "relaxed" && wanted !== "simd128") {
    throw initFailed(`simd must be "relaxed" or "simd128", but is ${described(wanted)}`);
  }
  if (wanted === "relaxed" && !hasRelaxedSimd()) {
    throw initFailed("this JavaScript engine lacks relaxed SIMD. Leave the simd option out");
  }
  return wanted ?? (hasRelaxedSimd() ? "relaxed" : "simd128");
}

/** Whether the full engine's file for these options has been asked for, and so costs nothing more. */
export function hasRequestedFull({ simd, threads }: InitOptions): boolean {
  const isShared = threadCount(threads) > 1 && canShareMemory();
  return isRequested(packagedUrl("full", chosenSimd(simd), isShared));
}

export async function startRuntime(options: InitOptions | undefined): Promise<Runtime> {
  const { engine = "full", threads: askedThreads } = options ?? {};
  const wasm = options?.wasm ?? undefined;
  const threads = threadCount(askedThreads);
  const limits = checkedLimits(options);
  const simd = chosenSimd(options?.simd);
  if (engine !== "lite" && engine !== "full") {
    throw initFailed(`engine must be "lite" or "full", but is ${described(engine)}`);
  }
  const shared = sharedMemoryFor(threads, limits);
  const source = wasm ?? packagedUrl(engine, simd, shared !== undefined);
  try {
    const compiled = await (wasm === undefined ? compileOnce(source as URL) : compile(wasm));
    const runtime = instantiateEither(compiled, shared, limits);
    if (shared !== undefined && runtime.isShared) await startWorkers(runtime, compiled, threads);
    else if (shared !== undefined && askedThreads === threads)
      warnOfOneThread("the wasm is not a build for threads");
    return runtime;
  } catch (cause) {
    // The files for threads may not have been deployed.
    if (wasm === undefined && shared !== undefined) {
      const runtime = await startRuntime({ ...options, threads: 1 });
      warnOfOneThread(cause);
      return runtime;
    }
    const isNamed = typeof source === "string" || tagOf(source) === "URL";
    throw explained(cause, isNamed ? quoted(withoutQuery(String(source))) : "the wasm");
  }
}

export function startRuntimeSync(options: InitOptions | undefined): Runtime {
  const wasm = options?.wasm;
  const limits = checkedLimits(options);
  checkHost();
  try {
    const compiled = isModule(wasm)
      ? wasm
      : new WebAssembly.Module(bytesOf(wasm, "bytes or a WebAssembly.Module"));
    return instantiateEither(compiled, undefined, limits);
  } catch (cause) {
    throw explained(cause, "the wasm");
  }
}
