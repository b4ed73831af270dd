// Without the option `cache`, these spare each change of adapter another download of the model.

import type { FetcherFor } from "../io/cache_hooks.ts";

/** By the URLs that were asked for. A blob has the `url` that answered, and a number is an absence. */
export type KeptFiles = Map<string, [blob: Blob, url: string] | number>;

/** Downloads only what `files` lacks, and adds that. */
export function keepingIn(files: KeptFiles): FetcherFor {
  return () => async (url, init) => {
    let file = files.get(url);
    if (!file) {
      const response = await fetch(url, init);
      if (!response.ok && response.status !== 403 && response.status !== 404) return response;
      const blob = await response.blob();
      file = response.ok && !blob.type.startsWith("text/html") ? [blob, response.url] : 404;
      files.set(url, file);
    }
    if (typeof file === "number") return new Response(null, { status: file });
    return Object.assign(file[0] as object, { ok: true, url: file[1] }) as Response;
  };
}
