// A load with the option `cache`: from the server if that works, and else from the last good files.

import type { FourlaneError } from "../base/errors.ts";
import { withoutQuery } from "../base/messages.ts";
import type { Attempt } from "../io/cache_hooks.ts";
import type { Spool } from "../io/spool.ts";
import { openBrowserStore } from "./browser_store.ts";
import { openDiskStore } from "./disk_store.ts";
import { fromServer, fromSnapshot } from "./fetchers.ts";
import { openSnapshot, type Snapshot, type UsedFiles } from "./snapshot.ts";
import type { Store } from "./store.ts";

const openStore = async (): Promise<Store> => openDiskStore() ?? openBrowserStore();

async function hashOf(text: string): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return (new BigUint64Array(digest)[0] as bigint).toString(36);
}

/** The key of a URL without a query starts the keys of that URL with any query. */
async function keyOf(url: string): Promise<string> {
  const { origin, pathname, search } = new URL(url);
  const start = `${await hashOf(origin + pathname.replace(/\/+$/, ""))}-`;
  return search ? `${start}${await hashOf(search)}-` : start;
}

function warnOfStore(error: unknown): undefined {
  // Another load was first, and has removed this one's draft.
  if (Object(error).code === "ENOENT") return;
  console.warn(`Fourlane cannot cache the model: ${withoutQuery(`${error}`)}`);
}

/** `variant` tells apart the sets of files that one URL may stand for. */
export async function loadThroughCache<Result>(
  url: string,
  variant: unknown,
  attempt: Attempt<Result>,
  newSpool: () => Spool,
): Promise<Result> {
  const opening = async (): Promise<Snapshot> =>
    openSnapshot(await openStore(), `${await keyOf(url)}${await hashOf(JSON.stringify(variant))}_`);
  const snapshot = await opening().catch(warnOfStore);
  if (!snapshot) return attempt();

  const used: UsedFiles = new Map();
  const requests = new AbortController();
  const first = attempt(fromServer(snapshot, used, requests, newSpool));
  const failure = await failureOf(first);
  if (!failure) await snapshot.replace(used).catch(warnOfStore);
  requests.abort();
  used.clear();
  if (snapshot.entries.size > 0 && failure?.name === "FourlaneError") {
    const second = failure.code === "aborted" ? first : attempt(fromSnapshot(snapshot));
    const again = await failureOf(second);
    if (!again) console.warn(`Fourlane uses its cached copy of the model: ${failure.message}`);
    if (!again || again.code === "aborted") return second;
  }
  return first;
}

/** `inspect` returns its error. */
const failureOf = (loading: Promise<unknown>): Promise<FourlaneError | null | undefined> =>
  loading.then((result) => Object(result).error, Object);

/** Without a URL, it removes everything. */
export async function clear(url?: string): Promise<void> {
  // Where there is no store, nothing is kept.
  const store = await openStore().catch(() => undefined);
  if (url === undefined) await store?.clear();
  else if (store) {
    const key = await keyOf(url);
    for (const name of await store.names()) if (name.startsWith(key)) await store.remove(name);
  }
}
