// Fetches and compiles a wasm file.

import { asBytes } from "../base/bytes.ts";
import { described, tagOf } from "../base/messages.ts";
import { orKeptCode } from "../io/code.ts";
import { isLocation } from "../io/location.ts";
import { open } from "../io/source.ts";
import { initFailed } from "./init_errors.ts";

export function isModule(wasm: unknown): wasm is WebAssembly.Module {
  return tagOf(wasm) === "WebAssembly.Module";
}

export function bytesOf(wasm: unknown, expected: string): Uint8Array<ArrayBuffer> {
  const bytes = asBytes(wasm);
  if (bytes === undefined) throw initFailed(`wasm must be ${expected}, but is ${described(wasm)}`);
  return bytes as Uint8Array<ArrayBuffer>;
}

export async function compile(wasm: unknown): Promise<WebAssembly.Module> {
  if (isModule(wasm)) return wasm;
  const opened = isLocation(wasm)
    ? await orKeptCode(
        wasm,
        () => open(wasm),
        (kept) => kept,
      )
    : wasm;
  if (tagOf(opened) !== "Response") {
    return WebAssembly.compile(bytesOf(opened, "a URL, bytes or a WebAssembly.Module"));
  }
  const response = opened as Response;
  // Streaming compiles during the download and lets the browser cache the code, but needs the type.
  return response.headers.get("content-type") === "application/wasm"
    ? WebAssembly.compileStreaming(response)
    : WebAssembly.compile(await response.arrayBuffer());
}

/** The package's own modules by their URLs, compiled once however many engines there are. */
const packaged = new Map<string, Promise<WebAssembly.Module>>();

export const isRequested = (url: URL): boolean => packaged.has(url.href);

export function compileOnce(url: URL): Promise<WebAssembly.Module> {
  const compiled = packaged.get(url.href) ?? compile(url);
  packaged.set(url.href, compiled);
  compiled.catch(() => packaged.delete(url.href));
  return compiled;
}
