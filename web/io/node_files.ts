// Files on the disk, where the host has Node's modules.

import { nodeModule } from "../base/node.ts";
import { type Contents, onDemand } from "./pieces.ts";

type Path = string | URL;

interface Files {
  readFile(path: Path, options: { signal: AbortSignal | undefined }): Promise<Uint8Array>;
  stat(path: Path): Promise<{ size: number; isFile(): boolean }>;
  realpath(path: Path): Promise<string>;
}

interface Descriptors {
  openSync(path: Path, flags?: string, mode?: number): number;
  unlinkSync(path: Path): void;
  appendFileSync(file: number, bytes: Uint8Array): void;
  fstatSync(file: number): { size: number; mtimeMs: number };
  readSync(file: number, to: Uint8Array, offset: 0, count: number, position: number): number;
  closeSync(file: number): void;
}

interface Paths {
  dirname(path: string): string;
  join(...parts: string[]): string;
  sep: string;
}

const files = (): Files => nodeModule("node:fs/promises") as Files;

export const descriptors = (): Descriptors => nodeModule("node:fs") as Descriptors;

export const hasFiles = (): boolean => files() !== undefined;

export const readFile = (path: Path, signal: AbortSignal | undefined): Promise<Uint8Array> =>
  files().readFile(path, { signal });

const mostWholeBytes = 2 ** 20;
const pieceBytes = 2 ** 18;

/** Takes over a descriptor. The file may then be deleted or replaced, but not written to. */
export function inPieces(place: string, file: number): Contents {
  const { fstatSync, readSync, closeSync } = descriptors();
  const { size, mtimeMs } = fstatSync(file);
  const buffer = new Uint8Array(pieceBytes);
  const contents = onDemand(place, size, (begin, count) => {
    const filled = readSync(file, buffer, 0, Math.min(count, pieceBytes), begin);
    return buffer.subarray(0, fstatSync(file).mtimeMs === mtimeMs ? filled : 0);
  });
  return { ...contents, isLasting: true, close: () => closeSync(file) };
}

export async function openFile(path: Path, signal: AbortSignal | undefined): Promise<Contents> {
  // A pipe has no size. And a model may have a file for each tensor, too many to keep open.
  if ((await files().stat(path)).size <= mostWholeBytes) return readFile(path, signal);
  signal?.throwIfAborted();
  return inPieces(String(path), descriptors().openSync(path));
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
