// Files cross to and from the engine piece by piece, so that none sits whole in its memory.

import { newArray } from "../base/arrays.ts";
import { plainName } from "../io/external_data.ts";
import { type Contents, copyFrom } from "../io/pieces.ts";
import type { ModelFiles, Pieces } from "./exports.ts";
import type { Runtime } from "./runtime.ts";

export interface OfferedFiles extends ModelFiles {
  /** Why a read failed. It could not throw through the engine, which got zeros in its place. */
  failure?: unknown;
}

/** The files that the engine needs and `others` lacks are added to `missing`, with their least sizes. */
export function offerFiles(
  runtime: Runtime,
  first: Contents,
  others: ReadonlyMap<string, Contents> = new Map(),
  missing?: Map<string, number>,
): OfferedFiles {
  runtime.checkAlive();
  const steady = (file: Contents): Contents =>
    runtime.holds(file as Uint8Array) ? (file as Uint8Array).slice() : file;
  const contents = [first, ...others.values()].map(steady);
  const numbers = new Map([...others.keys()].map((name, i) => [name, i + 1]));
  return {
    expect(name, leastSize) {
      if (!others.has(plainName(name))) missing?.set(plainName(name), leastSize);
    },
    find: (name) => numbers.get(plainName(name)) ?? 0,
    size: (file) => (contents[file] as Contents).length,
    read(file, offset, count, address) {
      const to = new Uint8Array(runtime.words.buffer, address, count);
      try {
        if (!this.failure) copyFrom(contents[file] as Contents, offset, to);
      } catch (error) {
        this.failure = error;
      }
      if (this.failure) to.fill(0);
    },
  };
}

/** Returns what `make` makes of `files`. If a read has failed, it throws that, since it is the cause. */
export function madeFrom<Made extends { dispose(): void }>(
  files: OfferedFiles,
  make: () => Made,
): Made {
  try {
    const made = make();
    if (!files.failure) return made;
    made.dispose();
  } catch (error) {
    files.failure ??= error;
  }
  throw files.failure;
}

/**
 * Calls `write` twice, to measure the file and then to fill it. So nothing is held twice, and nothing
 * throws while the engine is on the stack.
 */
export function collectFile(
  runtime: Runtime,
  write: (pieces: Pieces) => number,
): Uint8Array<ArrayBuffer> {
  let length = 0;
  runtime.check(write({ take: (_, size) => (length += size) }));
  const file = newArray("uint8", length) as Uint8Array<ArrayBuffer>;
  let filled = 0;
  runtime.check(
    write({
      take(address, size) {
        file.set(new Uint8Array(runtime.words.buffer, address, size), filled);
        filled += size;
      },
    }),
  );
  return file;
}
