// What a generator runs on, and the way to the script that replaces that with each adapter.

import { withCache } from "../model/cache.ts";
import { importOwnScript } from "./libraries.ts";
import type { Pipeline, PipelineOptions } from "./protocol.ts";
import type { FineTuneResult } from "./tuning/options.ts";

export interface Slot {
  /** The absolute path or URL of the model's folder. */
  readonly place: string;
  readonly options: PipelineOptions;
  readonly inWorker: boolean;
  readonly keepAdapterAs: unknown;
  /** Fires when the generator is disposed. */
  readonly disposal: AbortController;
  open(place: string, options: PipelineOptions): Promise<Pipeline>;
  pipeline: Pipeline;
  /** The one that `pipeline` has. */
  adapter?: Uint8Array | undefined;
  /** These two name files of the package, which a bundler finds only outside the adapters' script. */
  readonly withCache: typeof withCache;
  newTuningWorker(): Worker;
}

/** Does `work` after the generations that have been started, and before any others. */
export type InTurn = <Result>(work: () => Result | Promise<Result>) => Promise<Result>;

/** What web/adapters.ts exports. */
interface AdaptersScript {
  openWithAdapter(slot: Slot, source: unknown, alpha: unknown): Promise<void>;
  setAdapter(slot: Slot, adapter: unknown): Promise<void>;
  fineTune(
    slot: Slot,
    examples: unknown,
    options: unknown,
    inTurn: InTurn,
  ): Promise<FineTuneResult>;
}

/** With the option `cache`, the script is kept for use offline. */
export function importAdapters({ options: { cache } }: Slot): Promise<AdaptersScript> {
  return withCache(undefined, { cache }, () =>
    importOwnScript(() => new URL("./adapters.js", import.meta.url), "adapters.js"),
  );
}

export const newTuningWorker = (): Worker =>
  new Worker(new URL("./tuning_host.js", import.meta.url), { type: "module" });
