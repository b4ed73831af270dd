// The way to the cache's script, which only a page that uses the cache downloads.

import { FourlaneError } from "../base/errors.ts";
import { described, reasonOf } from "../base/messages.ts";
import { untilAborted } from "../io/abort.ts";
import type { Attempt, CacheScript } from "../io/cache_hooks.ts";
import { codeUrls, importScript } from "../io/code.ts";
import { filesByName } from "../io/external_data.ts";
import { absolute, isPlace } from "../io/location.ts";
import type { ReadOptions } from "../io/source.ts";
import { newSpool } from "../io/spool.ts";

const importCache = async (): Promise<CacheScript> =>
  importScript(new URL("./cache.js", import.meta.url));

const urlOf = (source: unknown): string => (isPlace(source) ? absolute(source) : "");

/** Makes the attempt, through the cache if the options ask for it. `file` is a choice within a folder. */
export async function withCache<Result>(
  source: unknown,
  options: ReadOptions,
  attempt: Attempt<Result>,
  file?: string,
): Promise<Result> {
  const warn = (cause: unknown): void => console.warn("Fourlane cannot cache the model:", cause);
  const script = options.cache && (await untilAborted(importCache().catch(warn), options.signal));
  if (!script) return attempt();
  const given = [...filesByName(options.externalData)].map(([name, data]) => [name, urlOf(data)]);
  return script.load(urlOf(source), [file, given], attempt, newSpool, codeUrls);
}

/**
 * Removes what the option `cache` has kept of the model at `url`, or without a URL, of all models.
 * For `loadGenerator`, pass the folder's URL. Models that are loaded go on working.
 */
export async function clearCache(url?: string | URL): Promise<void> {
  if (url !== undefined && !isPlace(url))
    throw new FourlaneError(
      "badInput",
      `clearCache takes a model's URL, but got ${described(url)}`,
    );
  try {
    await (await importCache()).clear(url && absolute(url));
  } catch (cause) {
    const message = `could not clear the cache: ${reasonOf(cause)}`;
    throw new FourlaneError("fetchFailed", message, { cause });
  }
}
