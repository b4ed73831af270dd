// Keeps the files that the package fetches for itself, for `orKeptCode` to find offline.

import { withoutQuery } from "../base/messages.ts";
import { cacheName } from "../io/cache_hooks.ts";
import { keyStart } from "./browser_store.ts";
import { patienceMilliseconds } from "./fetchers.ts";

/** A bundler gives each release's files new names, so the oldest must go. */
const mostFiles = 12;

const refreshed = new Set<string>();

export async function keepCode(urls: string[]): Promise<void> {
  const cache = await caches.open(cacheName);
  const keep = async (url: string): Promise<void> => {
    const key = withoutQuery(url);
    if (refreshed.has(url) && (await cache.match(key))) return;
    refreshed.add(url);
    // The browser has just fetched it, and mostly still has it.
    const signal = AbortSignal.timeout(patienceMilliseconds);
    const response = await fetch(url, { cache: "force-cache", signal });
    if (response.ok && !response.headers.get("content-type")?.startsWith("text/html"))
      await cache.put(key, response);
  };
  await Promise.allSettled(urls.map(keep));
  const keys = (await cache.keys()).filter(({ url }) => !url.startsWith(keyStart));
  for (const key of keys.slice(0, -mostFiles)) await cache.delete(key);
}
