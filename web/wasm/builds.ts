// The package's wasm files.
import { initFailed } from "./init_errors.ts";
import type { EngineName } from "./options.ts";
import type { Simd } from "./simd.ts";

/** Bundlers find the files by these very expressions. Each pair is for one thread, and for more. */
const urls = {
  lite: {
    simd128: [
      () => new URL("./fourlane-lite.wasm", import.meta.url),
      () => new URL("./fourlane-lite-threads.wasm", import.meta.url),
    ],
    relaxed: [
      () => new URL("./fourlane-lite-relaxed.wasm", import.meta.url),
      () => new URL("./fourlane-lite-relaxed-threads.wasm", import.meta.url),
    ],
  },
  full: {
    simd128: [
      () => new URL("./fourlane.wasm", import.meta.url),
      () => new URL("./fourlane-threads.wasm", import.meta.url),
    ],
    relaxed: [
      () => new URL("./fourlane-relaxed.wasm", import.meta.url),
      () => new URL("./fourlane-relaxed-threads.wasm", import.meta.url),
    ],
  },
} as const;

/** A bundle that is no module has no URL of its own. */
export function packagedUrl(engine: EngineName, simd: Simd, isShared: boolean): URL {
  try {
    return urls[engine][simd][isShared ? 1 : 0]();
  } catch (cause) {
    throw initFailed("the package cannot tell where its wasm is. Pass it as init({ wasm })", cause);
  }
}
