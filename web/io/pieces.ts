// Files that are read piece by piece, so that they need not lie in one buffer, or in memory at all.

import { unreadable } from "./read_errors.ts";

/** What a file holds. A `Uint8Array` is the simplest kind. */
export interface Contents {
  readonly length: number;
  /** That range, or only the start of it. The piece lasts until the next call. */
  subarray(begin: number, end: number): Uint8Array;
  /** What the pieces are cut from, if that is chunks in memory, or a blob. */
  readonly parts?: (Uint8Array | Blob)[];
  /** Whether it is a file on the disk that is still there after `close`. */
  readonly isLasting?: boolean;
  close?(): void;
}

export function* piecesOf(file: Contents, at = 0, end = file.length): Generator<Uint8Array> {
  while (at < end) {
    const piece = file.subarray(at, end);
    at += piece.length;
    yield piece;
  }
}

/** Fills `to` with the bytes from `offset` on, which the file must have. */
export function copyFrom(file: Contents, offset: number, to: Uint8Array): Uint8Array {
  let at = 0;
  for (const piece of piecesOf(file, offset, offset + to.length)) {
    to.set(piece, at);
    at += piece.length;
  }
  return to;
}

/** Joining the chunks would hold the file twice. */
export function inChunks(chunks: Uint8Array[], length: number): Contents {
  let index = 0;
  let start = 0;
  const chunk = (): Uint8Array => chunks[index] as Uint8Array;
  return {
    length,
    parts: chunks,
    subarray(begin, end) {
      while (begin < start) {
        index--;
        start -= chunk().length;
      }
      for (; begin >= start + chunk().length; index++) start += chunk().length;
      return chunk().subarray(begin - start, end - start);
    },
  };
}

/**
 * Keeps only the last piece that `read` gave, which may be of any length. `read` gives an empty one
 * if the file has changed. `place` names the file in an error.
 */
export function onDemand(
  place: string,
  length: number,
  read: (begin: number, count: number) => Uint8Array,
): Contents {
  let start = 0;
  let piece: Uint8Array = new Uint8Array();
  return {
    length,
    subarray(begin, end) {
      try {
        if (begin < start || begin >= start + piece.length) {
          piece = read(begin, end - begin);
          start = begin;
        }
        if (piece.length === 0) throw new Error("it changed while it was read");
      } catch (cause) {
        throw unreadable(place, cause);
      }
      return piece.subarray(begin - start, end - start);
    },
  };
}
