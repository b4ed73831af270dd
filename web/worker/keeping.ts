// A worker that takes the place of an ended one must get the same model, whatever its URLs give by then.

import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";
import { nodeModule } from "../base/node.ts";
import { localFile } from "../io/location.ts";
import type { ModelFile } from "../io/model_file.ts";
import { type Contents, piecesOf } from "../io/pieces.ts";
import { type LoadRequest, ownFile } from "./protocol.ts";

interface Zlib {
  crc32(bytes: Uint8Array, before: number): number;
}

function checksumOf(file: Contents): number {
  const { crc32 } = nodeModule("node:zlib") as Zlib;
  let checksum = 0;
  for (const piece of piecesOf(file)) checksum = crc32(piece, checksum);
  return checksum;
}

function blobOf(file: Contents): Blob {
  const copy = (piece: Uint8Array): Blob => new Blob([piece as BlobPart]);
  return new Blob((file.parts as BlobPart[] | undefined) ?? Array.from(piecesOf(file), copy));
}

/**
 * In the worker: puts what was downloaded for `request` in the place of its URLs. A file on the disk
 * gets only a checksum.
 */
export function keepFiles(
  { files, checksums }: LoadRequest,
  { contents, asked, weights, fetcherFor }: ModelFile,
): void {
  const model = files.get(ownFile);
  const read = [[ownFile, contents] as const, ...weights];
  // The cache finds a file only by the very request that stored it, so no blob may replace a URL.
  const needsCache = fetcherFor && read.some(([, file]) => file.isLasting);
  for (const [name, file] of read) {
    const source = files.get(name) ?? model;
    // A file of the cache's may have had to be downloaded again.
    const isChecked = needsCache || file.isLasting || checksums.has(name);
    if (isChecked || (typeof source === "string" && localFile(source) !== undefined)) {
      checksums.set(name, checksumOf(file));
    } else if (typeof files.get(name) !== "object") {
      files.set(name, { blob: blobOf(file), url: asked });
    }
  }
}

/** In the caller's thread: throws unless a new worker has read the same files from the disk. */
export function checkUnchanged(before: LoadRequest, after: LoadRequest): void {
  for (const [name, checksum] of before.checksums) {
    if (after.checksums.get(name) === checksum) continue;
    const file = described(name || before.files.get(ownFile));
    throw new FourlaneError("badModel", `the file ${file} has changed since the model was loaded`);
  }
}
