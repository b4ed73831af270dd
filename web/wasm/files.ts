// Files cross to and from the engine piece by piece, so that none sits whole in its memory.

import { newArray } from "../base/arrays.ts";
import { plainName } from "../io/external_data.ts";
import type { ModelFiles, Pieces } from "./exports.ts";
import type { Runtime } from "./runtime.ts";

/** The files that the engine needs and `others` lacks are added to `missing`, with their least sizes. */
export function offerFiles(
  runtime: Runtime,
  first: Uint8Array,
  others: ReadonlyMap<string, Uint8Array> = new Map(),
  missing?: Map<string, number>,
): ModelFiles {
  runtime.checkAlive();
  const steady = (bytes: Uint8Array): Uint8Array => (runtime.holds(bytes) ? bytes.slice() : bytes);
  const contents = [first, ...others.values()].map(steady);
  const numbers = new Map([...others.keys()].map((name, i) => [name, i + 1]));
  return {
    expect(name, leastSize) {
      if (!others.has(plainName(name))) missing?.set(plainName(name), leastSize);
    },
    find: (name) => numbers.get(plainName(name)) ?? 0,
    size: (file) => (contents[file] as Uint8Array).length,
    read(file, offset, count, to) {
      const part = (contents[file] as Uint8Array).subarray(offset, offset + count);
      new Uint8Array(runtime.words.buffer, to, count).set(part);
    },
  };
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
