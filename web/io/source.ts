// Gets the bytes of a model, wherever they are.

import type { Bytes } from "../base/bytes.ts";
import { tagOf } from "../base/messages.ts";
import { type BodyOptions, readContents } from "./contents.ts";
import type { ExternalData } from "./external_data.ts";
import { isPlace, localFile } from "./location.ts";
import { readFile } from "./node_files.ts";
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
}

/** Fetches a URL, or in Node reads a path. A response has a successful status. */
export async function open(
  location: string | URL | Response,
  signal?: AbortSignal,
): Promise<Response | Uint8Array> {
  if (tagOf(location) === "Response") return checkStatus(location as Response);
  const place = String(location);
  const file = localFile(place);
  if (file !== undefined) return reading(place, signal, () => readFile(file, signal));
  const response = await reading(place, signal, () => fetch(place, { signal: signal ?? null }));
  return checkStatus(response, place);
}

export async function readSource(
  source: unknown,
  options: BodyOptions,
  what?: string,
): Promise<Uint8Array> {
  return readContents(isPlace(source) ? await open(source, options.signal) : source, options, what);
}
