// The two ways in which a load gets its files: as the server has them now, or all from the snapshot.

import type { FetcherFor } from "../io/cache_hooks.ts";
import type { Spool } from "../io/spool.ts";
import type { Snapshot, UsedFiles } from "./snapshot.ts";
import { isUnchanged, questionAbout, versionOf } from "./versions.ts";

/** How long a server may be silent, if there is a snapshot to use in its place. */
export const patienceMilliseconds = 5000;

const errorPage = /^\s*(<(!doctype|html|head|body|h1>|\?xml)|\{\s*"(error|message|detail)"\s*:)/i;

/** Gives a file of the store what `open` reads of a response. */
const asResponse = (source: object, url: string): Response =>
  Object.assign(source, { ok: true, url }) as Response;

const discard = (response: Response): unknown => response.body?.cancel().catch(() => {});

export function fromSnapshot(snapshot: Snapshot): FetcherFor {
  return (name) => async (url) => {
    const entry = snapshot.entries.get(name);
    const source = entry && (await snapshot.open(entry));
    // A damaged config must not pass for an absent one.
    return source ? asResponse(source, url) : new Response(null, { status: entry ? 500 : 404 });
  };
}

/**
 * Notes each file in `used`. One that the server says is unchanged comes from the snapshot. Aborting
 * `requests` also frees the downloads.
 */
export function fromServer(
  snapshot: Snapshot,
  used: UsedFiles,
  requests: AbortController,
  newSpool: () => Spool,
): FetcherFor {
  const { signal } = requests;
  function inTime<Result>(work: Promise<Result>): Promise<Result> {
    if (snapshot.entries.size === 0) return work;
    const giveUp = (): void => requests.abort(new Error("the server is silent"));
    const timer = setTimeout(giveUp, patienceMilliseconds);
    return work.finally(() => clearTimeout(timer));
  }

  /** In a browser, this spool and the reader's share their chunks, so the file is held only once. */
  function recorded(name: string, response: Response): Response {
    const reader = response.body?.getReader();
    if (!reader) return response;
    const spool = newSpool();
    signal.addEventListener("abort", spool.close);
    let loaded = 0;
    let head = "";
    const body = new ReadableStream(
      {
        async pull(stream) {
          const { value } = await inTime(reader.read());
          signal.throwIfAborted();
          if (value) {
            if (loaded < 64) head += new TextDecoder().decode(value.subarray(0, 64));
            loaded += value.length;
            spool.add(value, loaded);
            return stream.enqueue(value);
          }
          // The engine can tell a model from an error, but any bytes may be weights.
          if (name && errorPage.test(head)) throw new Error("an error page came in its place");
          used.set(name, [versionOf(response), spool.finish(loaded)]);
          stream.close();
        },
        cancel: () => reader.cancel(),
      },
      { highWaterMark: 0 },
    );
    return Object.defineProperty(new Response(body, response), "url", { value: response.url });
  }

  return (name) => async (url) => {
    const entry = snapshot.entries.get(name);
    // The browser's own cache could have old weights for a new model.
    const request = (init?: RequestInit): Promise<Response> =>
      inTime(fetch(url, { ...init, cache: "no-cache", signal }));

    async function keptCopy(response: Response | undefined): Promise<Response | undefined> {
      if (!entry || !response || !isUnchanged(entry, response)) return undefined;
      const source = await snapshot.open(entry);
      if (!source) return undefined;
      discard(response);
      used.set(name, [entry]);
      return asResponse(source, response.url);
    }

    // A signed URL may refuse HEAD, and a new redirect may refuse the header.
    let response = entry?.validator
      ? await request(questionAbout(entry)).catch(() => undefined)
      : undefined;
    let copy = await keptCopy(response);
    if (copy) return copy;
    if (!response || !entry?.isConditional || response.status === 304) {
      response = await request();
      copy = await keptCopy(response);
      if (copy) return copy;
    }
    // A folder would take a refusal or a page for the absence of a config, and go on without it.
    const isFile = response.ok && !response.headers.get("content-type")?.startsWith("text/html");
    if (entry && name[0] === "/" && !isFile && response.status !== 404)
      throw new Error("an error page came in its place");
    return response.ok ? recorded(name, response) : response;
  };
}
