// A worker that takes the place of an ended one must get the same model, whatever its URLs give by then.

import { FourlaneError } from "../base/errors.ts";
import { quoted } from "../base/messages.ts";
import { nodeModule } from "../base/node.ts";
import { localFile } from "../io/location.ts";
import type { ModelFile } from "../io/model_file.ts";
import { type LoadRequest, ownFile } from "./protocol.ts";

interface Zlib {
  crc32(bytes: Uint8Array): number;
}

/**
 * In the worker: puts what was downloaded for `request` in the place of its URLs. A file on the disk
 * gets only a checksum.
 */
export function keepFiles({ files, checksums }: LoadRequest, { bytes, weights }: ModelFile): void {
  const model = files.get(ownFile);
  for (const [name, contents] of [[ownFile, bytes] as const, ...weights]) {
    const source = files.get(name) ?? model;
    if (typeof source === "string" && localFile(source) !== undefined) {
      checksums.set(name, (nodeModule("node:zlib") as Zlib).crc32(contents));
    } else if (typeof files.get(name) !== "object") {
      files.set(name, { blob: new Blob([contents as Uint8Array<ArrayBuffer>]) });
    }
  }
}

/** In the caller's thread: throws unless a new worker has read the same files from the disk. */
export function checkUnchanged(before: LoadRequest, after: LoadRequest): void {
  for (const [name, checksum] of before.checksums) {
    if (after.checksums.get(name) === checksum) continue;
    const file = quoted(name || String(before.files.get(ownFile)));
    throw new FourlaneError("badModel", `the file ${file} has changed since the model was loaded`);
  }
}
