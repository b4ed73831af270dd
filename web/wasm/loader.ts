// Chooses, fetches, compiles and starts the wasm module.
import startModule from "fourlane:glue";
import { FourlaneError } from "../base/errors.ts";
import { described, quoted, reasonOf, tagOf } from "../base/messages.ts";
import type { InitOptions } from "../graph/engine.ts";
import { asBytes, isLocation, open } from "../io/source.ts";
import type { WasmExports } from "./exports.ts";
import { type CheckedLimits, checkedLimits, pageBytes } from "./limits.ts";
import { Runtime } from "./runtime.ts";
import { canShareMemory, startWorkers, threadCount, warnOfOneThread } from "./threads.ts";

export type Simd = "relaxed" | "simd128";

/** Whether the host accepts a function that applies one vector instruction to a vector of zeros. */
function hasInstruction(...opcode: number[]): boolean {
  const zeros = [0x41, 0, 0xfd, 0x0f];
  const body = [0, ...zeros, 0xfd, ...opcode, 0x1a, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 4, 1, 0x60, 0, 0, 3, 2, 1, 0];
  const code = [10, body.length + 2, 1, body.length, ...body];
  return WebAssembly.validate(new Uint8Array([...header, ...code]));
}

const hasSimd = (): boolean => hasInstruction(0x62); // i8x16.popcnt
const hasRelaxedSimd = (): boolean => hasInstruction(0x81, 0x02); // i32x4.relaxed_trunc_f32x4_s

function initFailed(problem: string, cause?: unknown): FourlaneError {
  const message = `the engine could not start: ${problem}`;
  return new FourlaneError("initFailed", message, cause === undefined ? undefined : { cause });
}

function explained(cause: unknown, origin: string): FourlaneError {
  if (cause instanceof FourlaneError) {
    if (cause.code === "initFailed") return cause;
    return initFailed(
      `${cause.message}. If the file is elsewhere, pass it as init({ wasm })`,
      cause,
    );
  }
  const reason = reasonOf(cause);
  if (/Content.Security.Policy|CSP|unsafe-eval/i.test(reason)) {
    return initFailed(
      "the page's Content Security Policy needs 'wasm-unsafe-eval' in script-src",
      cause,
    );
  }
  if (/disallowed by embedder/.test(reason)) {
    const fix = 'import the module from "fourlane/fourlane.wasm", and pass it as init({ wasm })';
    return initFailed(`this host compiles no wasm at run time, so ${fix}`, cause);
  }
  const fix = "Serve the package's wasm files beside its script, or pass one as init({ wasm })";
  return initFailed(`${origin} did not load as Fourlane's wasm: ${reason}. ${fix}`, cause);
}

function checkHost(): void {
  if (typeof WebAssembly === "undefined" || !hasSimd()) {
    throw initFailed("this JavaScript engine lacks WebAssembly with SIMD");
  }
}

/** A bundle that is no module has no URL of its own. */
function packagedUrl(simd: Simd, isShared: boolean): URL {
  try {
    return urlOfBuild(simd, isShared);
  } catch (cause) {
    throw initFailed("the package cannot tell where its wasm is. Pass it as init({ wasm })", cause);
  }
}

/** Bundlers find the files by these very expressions. */
function urlOfBuild(simd: Simd, isShared: boolean): URL {
  if (isShared) {
    return simd === "relaxed"
      ? new URL("./fourlane-relaxed-threads.wasm", import.meta.url)
      : new URL("./fourlane-threads.wasm", import.meta.url);
  }
  return simd === "relaxed"
    ? new URL("./fourlane-relaxed.wasm", import.meta.url)
    : new URL("./fourlane.wasm", import.meta.url);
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

function isModule(wasm: unknown): wasm is WebAssembly.Module {
  return tagOf(wasm) === "WebAssembly.Module";
}

function bytesOf(wasm: unknown, expected: string): Uint8Array<ArrayBuffer> {
  const bytes = asBytes(wasm);
  if (bytes === undefined) throw initFailed(`wasm must be ${expected}, but is ${described(wasm)}`);
  return bytes as Uint8Array<ArrayBuffer>;
}

async function compile(wasm: unknown): Promise<WebAssembly.Module> {
  if (isModule(wasm)) return wasm;
  const opened = isLocation(wasm) ? await open(wasm) : wasm;
  if (tagOf(opened) !== "Response") {
    return WebAssembly.compile(bytesOf(opened, "a URL, bytes or a WebAssembly.Module"));
  }
  const response = opened as Response;
  // Streaming compiles during the download and lets the browser cache the code, but needs the type.
  return response.headers.get("content-type") === "application/wasm"
    ? WebAssembly.compileStreaming(response)
    : WebAssembly.compile(await response.arrayBuffer());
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

/** The package's own modules by their URLs, compiled once however many engines there are. */
const packaged = new Map<string, Promise<WebAssembly.Module>>();

function compileOnce(url: URL): Promise<WebAssembly.Module> {
  const compiled = packaged.get(url.href) ?? compile(url);
  packaged.set(url.href, compiled);
  compiled.catch(() => packaged.delete(url.href));
  return compiled;
}

export async function startRuntime(options: InitOptions | undefined): Promise<Runtime> {
  const { simd: wanted, threads: askedThreads } = options ?? {};
  const wasm = options?.wasm ?? undefined;
  const threads = threadCount(askedThreads);
  const limits = checkedLimits(options);
  checkHost();
  if (wanted !== undefined && wanted !== "relaxed" && wanted !== "simd128") {
    throw initFailed(`simd must be "relaxed" or "simd128", but is ${described(wanted)}`);
  }
  if (wanted === "relaxed" && !hasRelaxedSimd()) {
    throw initFailed("this JavaScript engine lacks relaxed SIMD. Leave the simd option out");
  }
  const simd = wanted ?? (hasRelaxedSimd() ? "relaxed" : "simd128");
  const shared = sharedMemoryFor(threads, limits);
  const source = wasm ?? packagedUrl(simd, shared !== undefined);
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
    throw explained(cause, isNamed ? quoted(String(source)) : "the wasm");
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
