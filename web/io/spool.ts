// Where the chunks of a download wait for the engine.

import { nodeModule } from "../base/node.ts";
import { descriptors, inPieces } from "./node_files.ts";
import { type Contents, inChunks } from "./pieces.ts";

export interface Spool {
  /** `loaded` counts the bytes so far, with those of `chunk`. */
  add(chunk: Uint8Array, loaded: number): void;
  /** Either this is called, or `close`. */
  finish(length: number): Contents;
  close(): void;
}

/** A smaller download is not worth a file. */
const leastSpooledBytes = 2 ** 24;

/**
 * In Node, moves a large download into a temporary file that has no name. What that cannot take, as
 * on a full or read-only disk, stays in memory.
 */
export function newSpool(): Spool {
  const disk = descriptors();
  // Deno would stop to ask for a permission. The files of workerd lie in memory, and grow slowly.
  let mayWrite = disk !== undefined && !("Deno" in globalThis || "WebSocketPair" in globalThis);
  const chunks: Uint8Array[] = [];
  let file: number | undefined;
  let written = 0;

  function write(): void {
    if (file === undefined) {
      const folder = nodeModule<{ tmpdir(): string }>("node:os")?.tmpdir();
      const path = `${folder}/fourlane-${crypto.randomUUID()}`;
      file = disk.openSync(path, "wx+", 0o600);
      disk.unlinkSync(path);
    }
    for (let chunk = chunks[0]; chunk; chunk = chunks[0]) {
      disk.appendFileSync(file, chunk);
      written += chunk.length;
      chunks.shift();
    }
  }

  function close(): void {
    if (file !== undefined) disk.closeSync(file);
  }

  return {
    add(chunk, loaded) {
      chunks.push(chunk);
      try {
        if (mayWrite && loaded > leastSpooledBytes) write();
      } catch {
        mayWrite = false;
      }
    },
    close,
    finish(length) {
      const rest = inChunks(chunks, length - written);
      if (file === undefined) return rest;
      const start = inPieces("the download", file);
      return {
        length,
        subarray: (begin, end) =>
          begin < written
            ? start.subarray(begin, Math.min(end, written))
            : rest.subarray(begin - written, end - written),
        close,
      };
    },
  };
}
