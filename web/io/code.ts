// The wasm and the scripts that the package fetches for itself. The option `cache` keeps them too.

import { withoutQuery } from "../base/messages.ts";
import { cacheName } from "./cache_hooks.ts";
import { absolute, isPlace } from "./location.ts";

/** Those that have been asked for. */
export const codeUrls = new Set<string>();

/** If `get` fails and the cache has a copy of the file, `use` is given that. */
export async function orKeptCode<Result>(
  place: unknown,
  get: () => Promise<Result>,
  use: (kept: Response) => Result | Promise<Result>,
): Promise<Result> {
  const url = isPlace(place) ? absolute(place) : "";
  codeUrls.add(url);
  try {
    return await get();
  } catch (failure) {
    try {
      const kept = await caches.match(withoutQuery(url), { cacheName });
      if (kept) return await use(kept);
    } catch {
      // The host has no Cache API, or the page's policy forbids a script from a blob.
    }
    throw failure;
  }
}

const importFrom = <Script>(url: string): Promise<Script> =>
  import(/* @vite-ignore */ /* webpackIgnore: true */ url);

/** Bundlers copy such a script as they do the wasm, so a worker's bundle need not be split. */
export function importScript<Script>({ href }: URL): Promise<Script> {
  return orKeptCode<Script>(
    href,
    () => importFrom(href),
    async (kept) => importFrom(URL.createObjectURL(await kept.blob())),
  );
}
