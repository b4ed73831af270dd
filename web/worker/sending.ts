// Puts what the caller has into forms that cross to a worker.

import { isDetached } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import { reasonOf, tagOf } from "../base/messages.ts";
import { readContents } from "../io/contents.ts";
import { absolute, isPlace } from "../io/location.ts";
import type { ReadOptions } from "../io/source.ts";
import { buffersOf, type SentFile } from "./protocol.ts";

/** A file is kept as a blob, which leaves the caller's bytes alone, and serves a second load. */
export async function toSentFile(
  source: unknown,
  options: ReadOptions,
  what?: string,
): Promise<SentFile> {
  // A worker's own URL is not the page's.
  if (isPlace(source)) return absolute(source);
  if (/^(Blob|File)$/.test(tagOf(source))) return { blob: source as Blob };
  const bytes = await readContents(source, options, what);
  const isShared = tagOf(bytes.buffer) !== "ArrayBuffer";
  const blob = new Blob([(isShared ? bytes.slice() : bytes) as Uint8Array<ArrayBuffer>]);
  return tagOf(source) === "Response" ? { blob, url: (source as Response).url } : { blob };
}

/** For the objects of WebGPU. Node would clone each as an empty object. */
export function staysHere(what: string): never {
  throw new FourlaneError("badInput", `${what} cannot be sent to or from a worker`);
}

/** A clone has no getters, and would take the whole buffer that a view lies in. */
function cloneable(value: unknown, transfers: boolean): unknown {
  if (ArrayBuffer.isView(value) && "length" in value) {
    const isWhole =
      value.byteLength === value.buffer.byteLength && tagOf(value.buffer) === "ArrayBuffer";
    if (isDetached(value))
      throw new FourlaneError("staleView", "the data of a feed is detached: it was transferred");
    // Not `slice`, which makes no copy of a Buffer.
    const Class = Reflect.get(globalThis, tagOf(value));
    return isWhole && (transfers || value.length === 0) ? value : new Class(value);
  }
  if (Array.isArray(value)) return structuredClone(value);
  if (tagOf(Object(value).buffer) === "GPUBuffer") staysHere("a GPU buffer");
  if (Object(value) !== value || !("data" in (value as object))) return value;
  const { type, dataType, shape, dims, data } = value as Record<string, unknown>;
  return { type: type ?? dataType, shape: shape ?? dims, data: cloneable(data, transfers) };
}

/** Takes the feeds as they are now, since their run may have to wait. */
export function toSentFeeds(feeds: unknown, transfers: boolean): unknown {
  try {
    if (tagOf(feeds) !== "Object") return structuredClone(feeds);
    const entries = Object.entries(feeds as object).map(([name, value]) => [
      name,
      cloneable(value, transfers),
    ]);
    const plain = Object.fromEntries(entries);
    return structuredClone(plain, { transfer: buffersOf(plain) });
  } catch (cause) {
    if (cause instanceof FourlaneError) throw cause;
    throw new FourlaneError(
      "badInput",
      `the feeds cannot be sent to a worker: ${reasonOf(cause)}`,
      { cause },
    );
  }
}
