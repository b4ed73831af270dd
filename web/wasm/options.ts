import type { Bytes } from "../base/bytes.ts";
import type { Limits } from "./limits.ts";

/** Options for starting an engine. */
export interface InitOptions extends Limits {
  /**
   * How many threads a run uses. The default, "auto", chooses by the number of cores. A page that
   * is not cross-origin isolated always gets one thread.
   */
  threads?: number | "auto" | undefined;
  /**
   * The engine's wasm file, or where to get it. Pass this only if the package cannot find its own.
   */
  wasm?: string | URL | Response | Bytes | WebAssembly.Module | undefined;
  /**
   * Which build of the engine to run. The default is "relaxed" if the host has relaxed SIMD, and
   * "simd128" otherwise.
   */
  simd?: "relaxed" | "simd128" | undefined;
}
