// The script behind the option `cache`, which only a page that uses the option fetches.

import { keepCode } from "./cache/code.ts";
import { clear as clearStore, loadThroughCache } from "./cache/loading.ts";
import type { CacheScript } from "./io/cache_hooks.ts";

const isHttp = (url: string): boolean => /^https?:/.test(url);

export const load: CacheScript["load"] = async (url, variant, attempt, newSpool, codeUrls) => {
  const result = await (isHttp(url)
    ? loadThroughCache(url, variant, attempt, newSpool)
    : attempt());
  // Node has no Cache API, and reads the package from the disk.
  await keepCode([...codeUrls].filter(isHttp)).catch(() => {});
  return result;
};

export const clear: CacheScript["clear"] = async (url) => {
  if (url === undefined || isHttp(url)) await clearStore(url);
};
