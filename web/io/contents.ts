// Reads a file that is already at hand, and reports the progress.

import { asBytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, tagOf } from "../base/messages.ts";
import { inSlices } from "./blob_slices.ts";
import { leastModelSize } from "./least_size.ts";
import { isPlace, localFile } from "./location.ts";
import { openFile } from "./node_files.ts";
import type { Contents } from "./pieces.ts";
import { checkStatus, reading } from "./read_errors.ts";
import type { ReadOptions } from "./source.ts";
import { newSpool, type Spool } from "./spool.ts";

export interface BodyOptions extends ReadOptions {
  /** How long a file of weights must at least be. A model's own file tells that itself. */
  leastSize?: number | undefined;
}

/** Passes each chunk to `add`, with the count of bytes so far, and returns the last count. */
export async function readBody(
  response: Response,
  { signal, onProgress, leastSize }: BodyOptions,
  add: Spool["add"],
  place = response.url || "the response",
): Promise<number> {
  checkStatus(response);
  const reader = await reading(place, signal, async () => response.body?.getReader());
  // The header of a compressed response counts other bytes than those that arrive here.
  const { headers } = response;
  const announced = headers.has("content-encoding") ? 0 : Number(headers.get("content-length"));
  let loaded = 0;
  try {
    while (reader !== undefined) {
      const value = asBytes((await reading(place, signal, () => reader.read())).value);
      if (value === undefined) break;
      loaded += value.length;
      add(value, loaded);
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
  return loaded;
}

async function spoolBody(
  response: Response,
  options: BodyOptions,
  place?: string,
): Promise<Contents> {
  const spool = newSpool();
  try {
    return spool.finish(await readBody(response, options, spool.add, place));
  } catch (error) {
    spool.close();
    throw error;
  }
}

/** For a source of no other kind. `what` names it in an error. */
export function checkedBytes(source: unknown, what = "a model"): Uint8Array {
  const bytes = asBytes(source);
  if (bytes !== undefined) return bytes;
  const message = `${what} must be a URL, a path, bytes, a Blob or a Response, but is`;
  throw new FourlaneError("badModel", `${message} ${described(source)}`);
}

function readBlob(
  blob: Blob & { name?: string },
  options: BodyOptions,
  place = blob.name ?? "the blob",
): Contents | Promise<Contents> {
  const headers = { "content-length": `${blob.size}` };
  return (
    inSlices(place, blob) ?? spoolBody(new Response(blob.stream(), { headers }), options, place)
  );
}

/** What `fetch` gives has no tag in an older workerd. */
const isResponse = (source: unknown): boolean =>
  tagOf(source) === "Response" || (Object(source).ok && Object(source).headers);

/**
 * Reads a file on the disk, a response, a blob or bytes. The caller must close the result. `what`
 * names the source in an error.
 */
export async function readContents(
  source: unknown,
  options: BodyOptions,
  what?: string,
): Promise<Contents> {
  const { signal, onProgress } = options;
  let contents: Contents;
  if (isPlace(source)) {
    const place = String(source);
    contents = await reading(place, signal, () => openFile(localFile(place) ?? place, signal));
  } else if (isResponse(source)) {
    contents = await spoolBody(source as Response, options);
  } else if (/^(Blob|File)$/.test(tagOf(source))) {
    contents = await readBlob(source as Blob, options);
  } else {
    contents = checkedBytes(source, what);
  }
  try {
    onProgress?.({ loaded: contents.length, total: contents.length });
  } catch (error) {
    contents.close?.();
    throw error;
  }
  return contents;
}
