// Files on the disk, where the host has Node's modules.

import { newArray } from "../base/arrays.ts";
import { nodeModule } from "../base/node.ts";

type Path = string | URL;

interface Files {
  readFile(path: Path, options: { signal: AbortSignal | undefined }): Promise<Uint8Array>;
  stat(path: Path): Promise<{ size: number; isFile(): boolean }>;
  realpath(path: Path): Promise<string>;
  open(path: Path): Promise<{
    read(to: Uint8Array): Promise<{ bytesRead: number }>;
    close(): Promise<void>;
  }>;
}

interface Paths {
  dirname(path: string): string;
  join(...parts: string[]): string;
  sep: string;
}

const files = (): Files => nodeModule("node:fs/promises") as Files;

export const hasFiles = (): boolean => files() !== undefined;

/** Node reads less than 2 GB at a time. */
const pieceBytes = 2 ** 30;

export async function readFile(path: Path, signal: AbortSignal | undefined): Promise<Uint8Array> {
  const { size } = await files().stat(path);
  if (size <= pieceBytes) return files().readFile(path, { signal });
  const bytes = newArray("uint8", size);
  const file = await files().open(path);
  try {
    for (let at = 0; at < size; ) {
      signal?.throwIfAborted();
      const { bytesRead } = await file.read(bytes.subarray(at, at + pieceBytes));
      if (bytesRead === 0) return bytes.subarray(0, at);
      at += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}

/**
 * Whether `weights` leads out of the model's folder, or to a device or a pipe. A hub's cache links
 * both files into one other folder, so that of the model's real path counts too.
 */
export async function leadsElsewhere(weights: Path, model: Path, folder: Path): Promise<boolean> {
  const { realpath, stat } = files();
  const [real, realModel, realFolder] = await Promise.all(
    [weights, model, folder].map((path) => realpath(path).catch(() => "")),
  );
  // Reading it will give the reason.
  if (!real) return false;
  const { dirname, join, sep } = nodeModule("node:path") as Paths;
  const folders = [realFolder, realModel && dirname(realModel)];
  const isInside = folders.some((each) => each && real.startsWith(join(each, sep)));
  return !isInside || !(await stat(real)).isFile();
}
