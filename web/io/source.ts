// Gets the bytes of a model, wherever they are.

import { newArray } from "../base/arrays.ts";
import type { Bytes } from "../base/bytes.ts";
import { tagOf } from "../base/messages.ts";
import type { Fetcher } from "./cache_hooks.ts";
import { type BodyOptions, readContents } from "./contents.ts";
import type { ExternalData } from "./external_data.ts";
import { isPlace, localFile } from "./location.ts";
import { readFile } from "./node_files.ts";
import { copyFrom } from "./pieces.ts";
import { checkStatus, reading } from "./read_errors.ts";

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
  /**
   * Keeps a model that comes from a URL, with its weights, in the browser's Cache API or in the
   * user's cache folder. Later loads download only what has changed, and work offline.
   */
  cache?: boolean | undefined;
}

/** Fetches a URL, or in Node reads a path. A response has a successful status. */
export async function open(
  location: string | URL | Response,
  signal?: AbortSignal,
  fetcher: Fetcher = fetch,
): Promise<Response | Uint8Array> {
  if (tagOf(location) === "Response") return checkStatus(location as Response);
  const place = String(location);
  const file = localFile(place);
  if (file !== undefined) return reading(place, signal, () => readFile(file, signal));
  const response = await reading(place, signal, () => fetcher(place, { signal: signal ?? null }));
  return checkStatus(response, place);
}

/** Fetches `source` if it is a URL. The result is for `readContents`. */
export async function reach(
  source: unknown,
  signal: AbortSignal | undefined,
  fetcher?: Fetcher,
): Promise<unknown> {
  return isPlace(source) && localFile(String(source)) === undefined
    ? open(source, signal, fetcher)
    : source;
}

/** For a file that is needed whole, such as a text. */
export async function readBytes(source: unknown, options: BodyOptions): Promise<Uint8Array> {
  const contents = await readContents(await reach(source, options.signal), options);
  try {
    return copyFrom(contents, 0, newArray("uint8", contents.length));
  } finally {
    contents.close?.();
  }
}
