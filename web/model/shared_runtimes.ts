// The engines that `load` shares between models.
import { isPlace } from "../io/location.ts";
import { hasLimits } from "../wasm/limits.ts";
import { startRuntime } from "../wasm/loader.ts";
import type { InitOptions } from "../wasm/options.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { threadCount } from "../wasm/threads.ts";

/** One load's hold on an engine. A load that succeeds never gives it up. */
export interface Claim {
  readonly runtime: Promise<Runtime>;
  /** With `endsEngine`, the engine is ended unless another load holds it. */
  giveUp(endsEngine: boolean): void;
}

/** By the options that they were started with. */
type Runtimes = Map<string, { runtime: Promise<Runtime>; claims: number }>;

const byAddress: Runtimes = new Map();
/** For a wasm that the caller gave as bytes, a response or a module. */
const byObject = new WeakMap<object, Runtimes>();

function runtimesFor(options: InitOptions): Runtimes {
  const { wasm } = options;
  // An engine with limits is not shared, or one model could use up another's.
  if (hasLimits(options)) return new Map();
  if (typeof wasm !== "object" || isPlace(wasm)) return byAddress;
  const runtimes = byObject.get(wasm) ?? new Map();
  byObject.set(wasm, runtimes);
  return runtimes;
}

function keyOf({ engine = "full", simd, threads, wasm }: InitOptions): string {
  return [engine, simd, threadCount(threads), isPlace(wasm) && wasm].join();
}

export const hasRuntime = (options: InitOptions): boolean =>
  runtimesFor(options).has(keyOf(options));

export function claimRuntime(options: InitOptions): Claim {
  const runtimes = runtimesFor(options);
  const key = keyOf(options);
  const shared = runtimes.get(key) ?? { runtime: startRuntime(options), claims: 0 };
  runtimes.set(key, shared);
  shared.claims++;
  const forget = (): boolean => runtimes.get(key) === shared && runtimes.delete(key);
  shared.runtime.catch(forget);
  return {
    runtime: shared.runtime,
    giveUp(endsEngine) {
      if (--shared.claims > 0 || !endsEngine) return;
      forget();
      shared.runtime.then((runtime) => runtime.dispose()).catch(() => {});
    },
  };
}
