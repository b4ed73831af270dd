// Puts what the caller has into forms that cross to a worker.

import { isDetached } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import { reasonOf, tagOf } from "../base/messages.ts";
import type { TensorInfo } from "../base/tensor.ts";
import { checkedBytes, readBody } from "../io/contents.ts";
import { absolute, isPlace } from "../io/location.ts";
import type { ReadOptions } from "../io/source.ts";
import { buffersOf, type SentFile } from "./protocol.ts";

/** A blob takes no shared memory. */
function blobOf(bytes: Uint8Array): Blob {
  const isShared = tagOf(bytes.buffer) !== "ArrayBuffer";
  return new Blob([(isShared ? bytes.slice() : bytes) as Uint8Array<ArrayBuffer>]);
}

/** A file is kept as a blob, which leaves the caller's bytes alone, and serves a second load. */
export async function toSentFile(
  source: unknown,
  options: ReadOptions,
  what?: string,
): Promise<SentFile> {
  // A worker's own URL is not the page's.
  if (isPlace(source)) return absolute(source);
  if (/^(Blob|File)$/.test(tagOf(source))) return { blob: source as Blob };
  if (tagOf(source) === "Response") {
    // A blob for each chunk, so that the file is never in JavaScript as a whole.
    const parts: Blob[] = [];
    await readBody(source as Response, options, (chunk) => parts.push(blobOf(chunk)));
    return { blob: new Blob(parts), url: (source as Response).url };
  }
  return { blob: blobOf(checkedBytes(source, what)) };
}

/** For the objects of WebGPU. Node would clone each as an empty object. */
export function staysHere(what: string): never {
  throw new FourlaneError("badInput", `${what} cannot be sent to or from a worker`);
}

/** A clone has no getters, and would take the whole buffer that a view lies in. */
function cloneable(value: unknown, transfers: boolean): unknown {
  if (Object(value) !== value) return value;
  if (ArrayBuffer.isView(value) && "length" in value) {
    const isWhole =
      value.byteLength === value.buffer.byteLength && tagOf(value.buffer) === "ArrayBuffer";
    if (isDetached(value))
      throw new FourlaneError("staleView", "the data of a feed is detached: it was transferred");
    // Not `slice`, which makes no copy of a Buffer.
    const Class = Reflect.get(globalThis, tagOf(value));
    return isWhole && (transfers || value.length === 0) ? value : new Class(value);
  }
  if (Array.isArray(value)) return value.map((each) => cloneable(each, transfers));
  if (tagOf(Object(value).buffer) === "GPUBuffer") staysHere("a GPU buffer");
  if (!("data" in (value as object))) return value;
  const { type, dataType, shape, dims, data } = value as Record<string, unknown>;
  return { type: type ?? dataType, shape: shape ?? dims, data: cloneable(data, transfers) };
}

/** Takes the feeds as they are now, since their run may have to wait. */
export function toSentFeeds(
  feeds: unknown,
  transfers: boolean,
  inputs: readonly TensorInfo[] = [],
): unknown {
  try {
    if (tagOf(feeds) !== "Object") return structuredClone(feeds);
    const entries = Object.entries(feeds as object).map(([name, value]) => [
      name,
      // An object that stands for a map may have a key "data".
      inputs.some((input) => input.name === name && input.keyType)
        ? structuredClone(value)
        : cloneable(value, transfers),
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
