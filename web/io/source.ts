// Gets the bytes of a model, wherever they are.

import { newArray } from "../base/arrays.ts";
import { asBytes, type Bytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, quoted, reasonOf, tagOf } from "../base/messages.ts";
import { checkNotAborted, untilAborted } from "./abort.ts";
import type { ExternalData } from "./external_data.ts";
import { isLocation, localFile } from "./location.ts";
import { readFile } from "./node_files.ts";

/**
 * Where a model comes from: a URL, a path (in Node), bytes, a `Blob` or `File`, or a `Response`.
 */
export type ModelSource = string | URL | Bytes | Blob | Response;

/** How far the download of a model has come. */
export interface Progress {
  /** The number of bytes that have arrived. */
  loaded: number;
  /**
   * The number of bytes expected, or null while that is unknown. The last call always has it. It
   * grows if the model turns out to have external data.
   */
  total: number | null;
}

/** Options for reading a model's files. */
export interface ReadOptions {
  /** Cancels the load, which then throws an `aborted` error. */
  signal?: AbortSignal | undefined;
  /** Called as the bytes arrive. It is always called at least once. */
  onProgress?: ((progress: Progress) => void) | undefined;
  /**
   * The files in which the model keeps its weights. If you leave one out, Fourlane looks for it
   * beside the model.
   */
  externalData?: ExternalData | undefined;
}

/**
 * Turns an error of `fetch` or of the file system into a FourlaneError. `place` is a URL or a path.
 */
async function reading<Result>(
  place: string,
  signal: AbortSignal | undefined,
  start: () => Promise<Result>,
): Promise<Result> {
  try {
    return await untilAborted(start(), signal);
  } catch (cause) {
    checkNotAborted(signal);
    if (cause instanceof FourlaneError) throw cause;
    const message = `could not read ${quoted(place)}: ${reasonOf(cause)}`;
    throw new FourlaneError("fetchFailed", message, { cause });
  }
}

/** Fetches a URL, or in Node reads a path. A response has a successful status. */
export async function open(
  location: string | URL | Response,
  signal?: AbortSignal,
): Promise<Response | Uint8Array> {
  let response = location as Response;
  if (tagOf(location) !== "Response") {
    const place = String(location);
    const file = localFile(place);
    if (file !== undefined) return reading(place, signal, () => readFile(file, signal));
    response = await reading(place, signal, () => fetch(place, { signal: signal ?? null }));
  }
  if (response.ok) return response;
  response.body?.cancel().catch(() => {});
  const place = response.url || (response === location ? "the response" : String(location));
  throw new FourlaneError(
    "fetchFailed",
    `could not read ${quoted(place)}: status ${response.status}`,
  );
}

async function readBody(
  response: Response,
  { signal, onProgress }: ReadOptions,
): Promise<Uint8Array> {
  const place = response.url || "the response";
  const reader = await reading(place, signal, async () => response.body?.getReader());
  // The header of a compressed response counts other bytes than those that arrive here.
  const length = Number(response.headers.get("content-length"));
  const announced = length > 0 && !response.headers.has("content-encoding") ? length : null;
  const chunks: Uint8Array[] = [];
  let loaded = 0;
  try {
    while (reader !== undefined) {
      const { value } = await reading(place, signal, () => reader.read());
      if (value === undefined) break;
      chunks.push(value);
      loaded += value.length;
      if (loaded === announced) continue;
      onProgress?.({ loaded, total: announced !== null && loaded < announced ? announced : null });
    }
  } catch (error) {
    reader?.cancel().catch(() => {});
    throw error;
  }
  const bytes = newArray("uint8", loaded);
  let at = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
}

export async function readSource(
  source: unknown,
  options: ReadOptions,
  what = "a model",
): Promise<Uint8Array> {
  const { signal, onProgress } = options;
  let opened: Response | Uint8Array | undefined = asBytes(source);
  if (isLocation(source)) {
    opened = await open(source, signal);
  } else if (/^(Blob|File)$/.test(tagOf(source))) {
    const headers = { "content-length": `${(source as Blob).size}` };
    opened = new Response((source as Blob).stream(), { headers });
  }
  if (opened === undefined) {
    const message = `${what} must be a URL, a path, bytes, a Blob or a Response, but is`;
    throw new FourlaneError("badModel", `${message} ${described(source)}`);
  }
  const bytes = ArrayBuffer.isView(opened) ? opened : await readBody(opened, options);
  onProgress?.({ loaded: bytes.length, total: bytes.length });
  return bytes;
}
