// Where `keepAdapterAs` keeps an adapter. It is the user's work, so it lies apart from any cache:
// people empty their cache folder, and a service worker often deletes the caches that it does not know.

import { FourlaneError } from "../../base/errors.ts";
import { quoted, reasonOf } from "../../base/messages.ts";
import { nodeModule } from "../../base/node.ts";

interface Storage {
  read(name: string): Promise<Uint8Array | undefined>;
  /** The adapter appears whole, or not at all. */
  write(name: string, adapter: Uint8Array): Promise<unknown>;
  remove(name: string): Promise<unknown>;
}

const table = "adapters";

async function inDatabase<Result>(
  mode: IDBTransactionMode,
  ask: (store: IDBObjectStore) => IDBRequest<Result>,
): Promise<Result> {
  const database = await new Promise<IDBDatabase>((resolve, reject) => {
    const opening = indexedDB.open("fourlane-adapters");
    opening.onupgradeneeded = () => opening.result.createObjectStore(table);
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  return new Promise<Result>((resolve, reject) => {
    const transaction = database.transaction(table, mode, { durability: "strict" });
    const request = ask(transaction.objectStore(table));
    // A full quota shows only now, after the request has succeeded.
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  }).finally(() => database.close());
}

const inBrowser: Storage = {
  read: (name) => inDatabase("readonly", (store) => store.get(name)),
  write: (name, adapter) => inDatabase("readwrite", (store) => store.put(adapter, name)),
  remove: (name) => inDatabase("readwrite", (store) => store.delete(name)),
};

interface Files {
  readFile(path: string): Promise<Uint8Array>;
  mkdir(path: string, options: object): Promise<unknown>;
  writeFile(path: string, bytes: Uint8Array, options: object): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  rm(path: string, options: object): Promise<void>;
}

declare const process: { platform: string; env: Record<string, string | undefined> };

function usersDataFolder(): string {
  const { platform, env } = process;
  if (env.XDG_DATA_HOME) return env.XDG_DATA_HOME;
  const home = (nodeModule("node:os") as { homedir(): string }).homedir();
  if (platform === "win32") return env.APPDATA || `${home}/AppData/Roaming`;
  return home + (platform === "darwin" ? "/Library/Application Support" : "/.local/share");
}

function onDisk(files: Files): Storage {
  const folder = `${usersDataFolder()}/fourlane/adapters`;
  // Capitals are escaped too, since some disks do not tell them from small letters.
  const escaped = (character: string): string => `%${character.codePointAt(0)?.toString(16)};`;
  const pathOf = (name: string): string =>
    `${folder}/${name.replace(/[^a-z\d_-]/gu, escaped)}.safetensors`;
  return {
    read: (name) =>
      files.readFile(pathOf(name)).then(
        (buffer) => new Uint8Array(buffer),
        (error) => (error.code === "ENOENT" ? undefined : Promise.reject(error)),
      ),
    async write(name, adapter) {
      const draft = `${folder}/${Math.random()}.draft`;
      await files.mkdir(folder, { recursive: true, mode: 0o700 });
      try {
        await files.writeFile(draft, adapter, { flush: true });
        await files.rename(draft, pathOf(name));
      } finally {
        await files.rm(draft, { force: true });
      }
    },
    remove: (name) => files.rm(pathOf(name), { force: true }),
  };
}

async function withStorage<Result>(
  problem: string,
  work: (storage: Storage) => Promise<Result>,
): Promise<Result> {
  const files = nodeModule<Files>("node:fs/promises");
  try {
    return await work(files ? onDisk(files) : inBrowser);
  } catch (cause) {
    // A DOMException may have a name and no message.
    const reason = reasonOf(cause) || Object(cause).name;
    throw new FourlaneError("fetchFailed", `${problem}: ${reason}`, { cause });
  }
}

export function readKept(name: string): Promise<Uint8Array | undefined> {
  const problem = `could not read the adapter that is kept as ${quoted(name)}`;
  return withStorage(problem, (storage) => storage.read(name));
}

/** Without an adapter, it removes the one that is kept. */
export function keep(name: string, adapter: Uint8Array | undefined): Promise<unknown> {
  const problem = `could not ${adapter ? "keep the adapter" : "remove the adapter that is kept"}`;
  return withStorage(`${problem} as ${quoted(name)}`, (storage) =>
    adapter ? storage.write(name, adapter) : storage.remove(name),
  );
}
