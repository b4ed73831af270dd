import { tagOf } from "./messages.ts";

/** The contents of a file. */
export type Bytes = ArrayBufferLike | ArrayBufferView;

/** A view of the same memory, or undefined if `source` is not bytes. */
export function asBytes(source: unknown): Uint8Array | undefined {
  const isView = ArrayBuffer.isView(source);
  if (!isView && !tagOf(source).endsWith("ArrayBuffer")) return undefined;
  const buffer = isView ? source.buffer : (source as ArrayBuffer);
  // A transferred buffer has no length, and cannot be viewed.
  if (buffer.byteLength === 0) return new Uint8Array(0);
  return isView
    ? new Uint8Array(buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(buffer);
}
