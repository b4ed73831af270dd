// Chooses, fetches, compiles and starts the wasm module.
import startModule from "fourlane:glue";
import { FourlaneError } from "./errors.ts";
import { described, quoted, reasonOf, tagOf } from "./messages.ts";
import { Runtime } from "./runtime.ts";
import { asBytes, isLocation, open } from "./source.ts";
import type { WasmExports } from "./wasm.ts";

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
  return initFailed(`${origin} did not load as Fourlane's wasm: ${reason}`, cause);
}

function checkHost(): void {
  if (typeof WebAssembly === "undefined" || !hasSimd()) {
    throw initFailed("this JavaScript engine lacks WebAssembly with SIMD");
  }
}

/** Bundlers find the two files by these very expressions. */
function packagedUrl(simd: Simd): URL {
  return simd === "relaxed"
    ? new URL("./fourlane-relaxed.wasm", import.meta.url)
    : new URL("./fourlane.wasm", import.meta.url);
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

function instantiate(compiled: WebAssembly.Module): Runtime {
  let failure: unknown;
  const module = {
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
  return new Runtime(module as unknown as WasmExports);
}

/** The package's own modules, compiled once however many engines there are. */
const packaged: Partial<Record<Simd, Promise<WebAssembly.Module>>> = {};

export async function startRuntime(wasm: unknown, wanted: unknown): Promise<Runtime> {
  checkHost();
  if (wanted !== undefined && wanted !== "relaxed" && wanted !== "simd128") {
    throw initFailed(`simd must be "relaxed" or "simd128", but is ${described(wanted)}`);
  }
  if (wanted === "relaxed" && !hasRelaxedSimd()) {
    throw initFailed("this JavaScript engine lacks relaxed SIMD. Leave the simd option out");
  }
  const simd = wanted ?? (hasRelaxedSimd() ? "relaxed" : "simd128");
  let source = wasm;
  try {
    if (wasm !== undefined) return instantiate(await compile(wasm));
    source = packagedUrl(simd);
    packaged[simd] ??= compile(source);
    return instantiate(await packaged[simd]);
  } catch (cause) {
    if (wasm === undefined) delete packaged[simd];
    const isNamed = typeof source === "string" || tagOf(source) === "URL";
    throw explained(cause, isNamed ? quoted(String(source)) : "the wasm");
  }
}

export function startRuntimeSync(wasm: unknown): Runtime {
  checkHost();
  try {
    if (isModule(wasm)) return instantiate(wasm);
    return instantiate(new WebAssembly.Module(bytesOf(wasm, "bytes or a WebAssembly.Module")));
  } catch (cause) {
    throw explained(cause, "the wasm");
  }
}
