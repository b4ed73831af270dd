// Gets the model's files from the hub, and keeps them for the next visit.
declare const hubUrl: string;

const folder = `${hubUrl}/Xenova/all-MiniLM-L6-v2/resolve/main/`;

/** A page that is not served securely has no cache, nor may a private window. */
const opening = globalThis.caches?.open("fourlane-playground").catch(() => undefined);

export interface Read<Result> {
  result: Result;
  wasCached: boolean;
}

/** A file is kept only once `read` has taken it, so an error page never is. */
export async function fromHub<Result>(
  file: string,
  read: (response: Response) => Promise<Result>,
): Promise<Read<Result>> {
  const url = folder + file;
  const cache = await opening;
  const kept = await cache?.match(url);
  if (kept) {
    try {
      return { result: await read(kept), wasCached: true };
    } catch {
      await cache?.delete(url);
    }
  }
  const response = await fetch(url).catch(() => {
    throw new Error(`could not reach ${url}. Check your connection`);
  });
  if (!response.ok) throw new Error(`could not download ${url}: status ${response.status}`);
  const copy = response.clone();
  const result = await read(response);
  // A full disk costs only another download.
  await cache?.put(url, copy).catch(() => {});
  return { result, wasCached: false };
}
