import type { Bytes } from "../base/bytes.ts";
import type { Limits } from "./limits.ts";

/**
 * The lite engine is the smaller download, and runs most published models. The full engine also
 * has the rare operators, `ops`, graphs and training. Both give the same results.
 */
export type EngineName = "lite" | "full";

/** Options for starting an engine. */
export interface InitOptions extends Limits {
  /** Which engine to start. The default is "full". It is ignored if you pass `wasm`. */
  engine?: EngineName | undefined;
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
