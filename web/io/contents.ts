// Reads a file that is already at hand, and reports the progress.

import { newArray } from "../base/arrays.ts";
import { asBytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, tagOf } from "../base/messages.ts";
import { leastModelSize } from "./least_size.ts";
import { checkStatus, reading } from "./read_errors.ts";
import type { ReadOptions } from "./source.ts";

export interface BodyOptions extends ReadOptions {
  /** How long a file of weights must at least be. A model's own file tells that itself. */
  leastSize?: number | undefined;
}

async function readBody(
  response: Response,
  { signal, onProgress, leastSize }: BodyOptions,
  place = response.url || "the response",
): Promise<Uint8Array> {
  const reader = await reading(place, signal, async () => response.body?.getReader());
  // The header of a compressed response counts other bytes than those that arrive here.
  const { headers } = response;
  const announced = headers.has("content-encoding") ? 0 : Number(headers.get("content-length"));
  const chunks: Uint8Array[] = [];
  let loaded = 0;
  try {
    while (reader !== undefined) {
      const { value } = await reading(place, signal, () => reader.read());
      if (value === undefined) break;
      chunks.push(value);
      loaded += value.length;
      // Another origin hides that it compresses. That shows in a length too short for the file.
      leastSize ??= leastModelSize(value);
      if (loaded === announced) continue;
      const isCredible = announced >= Math.max(loaded, leastSize);
      onProgress?.({ loaded, total: isCredible ? announced : null });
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

/** Reads bytes, a blob or a response. `what` names the source in an error. */
export async function readContents(
  source: unknown,
  options: BodyOptions,
  what = "a model",
): Promise<Uint8Array> {
  let bytes = asBytes(source);
  if (tagOf(source) === "Response") {
    bytes = await readBody(checkStatus(source as Response), options);
  } else if (/^(Blob|File)$/.test(tagOf(source))) {
    const file = source as Blob & { name?: string };
    const headers = { "content-length": `${file.size}` };
    bytes = await readBody(new Response(file.stream(), { headers }), options, file.name);
  }
  if (bytes === undefined) {
    const message = `${what} must be a URL, a path, bytes, a Blob or a Response, but is`;
    throw new FourlaneError("badModel", `${message} ${described(source)}`);
  }
  options.onProgress?.({ loaded: bytes.length, total: bytes.length });
  return bytes;
}
