// Puts a session's files and feeds into forms that cross to the worker. The caller's stay as they are.

import { newArray } from "../../base/arrays.ts";
import { FourlaneError } from "../../base/errors.ts";
import { quoted, reasonOf, tagOf } from "../../base/messages.ts";
import { checkedBytes } from "../../io/contents.ts";
import { filesByName } from "../../io/external_data.ts";
import { absolute, isPlace } from "../../io/location.ts";
import { checkStatus, reading } from "../../io/read_errors.ts";
import type { ModelSource } from "../../io/source.ts";
import { letOthersRun } from "../../text/event_loop.ts";
import type { LoadSettings } from "../loading.ts";
import type { Fetched, FetchRequest, LoadCall, SentSource } from "./protocol.ts";

const pieceBytes = 2 ** 20;
const busyMilliseconds = 2;

/** A large model copied at once, even into a blob, would stall the page. */
async function copyInPieces(bytes: Uint8Array, what: string): Promise<Uint8Array> {
  const copy = newArray("uint8", bytes.length);
  for (let at = 0; at < copy.length; at += pieceBytes) {
    if (bytes.length < copy.length)
      throw new FourlaneError("staleView", `the bytes of ${what} were transferred as it loaded`);
    copy.set(bytes.subarray(at, at + pieceBytes), at);
    await letOthersRun(busyMilliseconds);
  }
  return copy;
}

const blobOf = (response: Response): Promise<Blob> =>
  reading(response.url || "the response", undefined, () => checkStatus(response).blob());

export async function fetchForWorker({ url, replyTo }: FetchRequest): Promise<void> {
  try {
    const response = await fetch(url, {});
    const rest = { ok: response.ok, status: response.status, url: response.url };
    replyTo.postMessage([await response.blob(), rest] satisfies Fetched);
  } catch (cause) {
    replyTo.postMessage(reasonOf(cause));
  }
}

async function toSentSource(source: unknown, what: string): Promise<SentSource> {
  // A worker's own URL is not the page's.
  if (isPlace(source)) return { source: absolute(source), written: String(source) };
  if (tagOf(source) === "Response")
    return { source: await blobOf(source as Response), url: (source as Response).url };
  // `load` knows what to say of a missing file.
  if (/^(Blob|File|Null|Undefined)$/.test(tagOf(source))) return { source: source as Blob };
  return { source: await copyInPieces(checkedBytes(source, what), what) };
}

async function toSentWasm(wasm: LoadSettings["build"]["wasm"]): Promise<typeof wasm> {
  if (isPlace(wasm)) return absolute(wasm);
  if (tagOf(wasm) !== "Response") return wasm;
  // A later worker needs it again.
  return reading("the wasm", undefined, () =>
    checkStatus((wasm as Response).clone()).arrayBuffer(),
  );
}

/** Also returns the buffers to transfer, which are all copies. */
export async function toLoadCall(
  source: ModelSource,
  { externalData, build, ...rest }: LoadSettings,
): Promise<[LoadCall, ArrayBuffer[]]> {
  const settings = { ...rest, build: { ...build, wasm: await toSentWasm(build.wasm) } };
  const model = await toSentSource(source, "a model");
  const weights = new Map<string, SentSource>();
  for (const [name, file] of filesByName(externalData))
    weights.set(name, await toSentSource(file, `externalData ${quoted(name)}`));
  const buffers = [model, ...weights.values()].flatMap(({ source }) =>
    ArrayBuffer.isView(source) ? (source.buffer as ArrayBuffer) : [],
  );
  return [{ method: "load", model, weights, settings }, buffers];
}

/** A reactive framework wraps a tensor's `dims`, and a Map, in a Proxy, which cannot be cloned. */
export function withoutProxies(feed: unknown): unknown {
  if (Array.isArray(feed)) return feed.map(withoutProxies);
  if (tagOf(feed) === "Map") return new Map(feed as Map<unknown, unknown>);
  if (Object(feed) !== feed) return feed;
  const { dataType, type = dataType, dims, shape = dims, data } = feed as Record<string, unknown>;
  if (Array.isArray(shape)) return { type, shape: [...shape], data };
  return tagOf(feed) === "Object" ? { ...(feed as object) } : feed;
}
