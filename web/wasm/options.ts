import type { Bytes } from "../base/bytes.ts";
import type { Limits } from "./limits.ts";

export interface InitOptions extends Limits {
  /** The threads of a run. The default, "auto", is one on a page that is not cross-origin isolated. */
  threads?: number | "auto" | undefined;
  /** The engine's wasm, where the package's own file cannot be found. */
  wasm?: string | URL | Response | Bytes | WebAssembly.Module | undefined;
  /** Chooses the build. By default it is "relaxed" wherever the host has relaxed SIMD. */
  simd?: "relaxed" | "simd128" | undefined;
}
