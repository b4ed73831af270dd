// The files that a model last loaded from. They are replaced together, by the writing of their list.

import { type Contents, piecesOf } from "../io/pieces.ts";
import type { Store } from "./store.ts";
import type { Version } from "./versions.ts";

export interface Entry extends Version {
  /** Its name in the store, which ends in its checksum. */
  file?: string;
}

/** By the names that the model has for them. A file that has just been downloaded has its contents. */
export type UsedFiles = Map<string, [Entry, Contents?]>;

export interface Snapshot {
  readonly entries: Map<string, Entry>;
  /** What to read the file from, or undefined if it is gone or damaged. */
  open(entry: Entry): Promise<object | undefined>;
  /** If this fails, the snapshot stays as it was. */
  replace(used: UsedFiles): Promise<void>;
}

/** FNV-1a. The hashes of Web Crypto cannot take a file in pieces. */
function addToChecksum(checksum: number, bytes: Uint8Array): number {
  for (let i = 0; i < bytes.length; i++)
    checksum = Math.imul(checksum ^ (bytes[i] as number), 16777619);
  return checksum;
}

/** `key` names the list, and starts the name of each file. */
export async function openSnapshot(store: Store, key: string): Promise<Snapshot> {
  /** Two loads at once thus write the same files, and neither removes the other's. */
  async function nameFor(
    pieces: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  ): Promise<string> {
    let checksum = 1;
    let size = 0;
    for await (const piece of pieces) {
      checksum = addToChecksum(checksum, piece);
      size += piece.length;
    }
    return `${key}-${size}-${checksum >>> 0}`;
  }

  async function readList(): Promise<Map<string, Entry>> {
    try {
      const decoder = new TextDecoder();
      let text = "";
      for await (const piece of (await store.open(key)).pieces)
        text += decoder.decode(piece, { stream: true });
      return new Map(JSON.parse(text));
    } catch {
      return new Map();
    }
  }

  async function openIntact(file: string): Promise<object | undefined> {
    const { source, pieces } = await store.open(file);
    return (await nameFor(pieces)) === file ? source : undefined;
  }

  const entries = await readList();
  const opened: Record<string, Promise<object | undefined>> = {};
  const open: Snapshot["open"] = ({ file = "" }) =>
    (opened[file] ??= openIntact(file).catch(() => undefined));

  async function replace(used: UsedFiles): Promise<void> {
    if (used.size === entries.size && [...used.values()].every(([, download]) => !download)) return;
    try {
      const list = [];
      for (const [name, [entry, download]] of used) {
        if (download) {
          entry.file = await nameFor(piecesOf(download));
          if (!(await open(entry))) await store.write(entry.file, piecesOf(download));
        }
        list.push([name, entry]);
      }
      await store.write(key, [new TextEncoder().encode(JSON.stringify(list))]);
    } finally {
      const names = await store.names();
      // The list may be the old one still, or that of another load.
      const listed = [key, ...[...(await readList()).values()].map(({ file }) => file)];
      for (const name of names)
        if (name.startsWith(key) && !listed.includes(name)) await store.remove(name);
    }
  }

  return { entries, open, replace };
}
