// Keeps each model's adapter for the next visit. The option `keepAdapterAs` would too, but the view
// must tell of an adapter, download it and forget it without first loading its model.
import { noteKept } from "../storage.ts";

export interface Adapter {
  file: Blob;
  /** What it came from, such as "50 examples". */
  source: string;
}

/** Those of this visit, which also serve where the browser keeps nothing. */
const known = new Map<string, Promise<Adapter | undefined>>();

const openCache = (): Promise<Cache> => caches.open("fourlane-playground");
const urlFor = (model: string): string => `/adapter?${new URLSearchParams({ model })}`;

async function recalled(model: string): Promise<Adapter | undefined> {
  const response = await (await openCache()).match(urlFor(model));
  if (!response) return undefined;
  const source = decodeURIComponent(response.headers.get("source") ?? "");
  // A copy, since the cache's own blob may end with its entry.
  return { file: new Blob([await response.arrayBuffer()]), source };
}

export function adapterOf(model: string): Promise<Adapter | undefined> {
  const adapter = known.get(model) ?? recalled(model).catch(() => undefined);
  known.set(model, adapter);
  return adapter;
}

/** Undefined removes the model's adapter. */
export async function keepAdapter(model: string, adapter: Adapter | undefined): Promise<void> {
  known.set(model, Promise.resolve(adapter));
  try {
    const cache = await openCache();
    if (adapter) {
      const headers = { source: encodeURIComponent(adapter.source) };
      await cache.put(urlFor(model), new Response(adapter.file, { headers }));
    } else await cache.delete(urlFor(model));
    noteKept(urlFor(model), true);
  } catch {
    // Only a secure page has the Cache API, so another has nothing to remove.
    noteKept(urlFor(model), !adapter && !isSecureContext);
  }
}
