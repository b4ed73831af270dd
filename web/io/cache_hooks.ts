// Where the cache's script, which is fetched on demand, meets the reading of files.

import type { Spool } from "./spool.ts";

/** Stands in for `fetch`. A cached file comes as a blob or a URL of the disk, with `ok` and `url`. */
export type Fetcher = (url: string, init: RequestInit) => Promise<Response>;

/** `name` is "" for the model, the model's name for a file of weights, or "/" and a config's name. */
export type FetcherFor = (name: string) => Fetcher;

/** A whole load. It may be made a second time, with other files. */
export type Attempt<Result> = (fetcherFor?: FetcherFor) => Promise<Result>;

/** What web/cache.ts exports. */
export interface CacheScript {
  /** `codeUrls` grows by the package's own files that the attempt needs. */
  load<Result>(
    url: string,
    variant: unknown,
    attempt: Attempt<Result>,
    newSpool: () => Spool,
    codeUrls: Set<string>,
  ): Promise<Result>;
  clear(url?: string): Promise<void>;
}

/** The key of an option of `load` that is not public: the fetchers of a load that this one is part of. */
export const outerFetchers = Symbol.for("fourlane.outerFetchers");

export interface InnerLoad {
  [outerFetchers]?: FetcherFor | undefined;
}

/** In the Cache API. */
export const cacheName = "fourlane";
