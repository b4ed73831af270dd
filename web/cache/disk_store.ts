import { nodeModule } from "../base/node.ts";
import { pieceBytes, type Store } from "./store.ts";

interface Files {
  readdir(path: string): Promise<string[]>;
  mkdir(path: string, options: object): Promise<unknown>;
  writeFile(path: string, pieces: Iterable<Uint8Array>): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  rm(path: string, options: object): Promise<void>;
  open(path: string): Promise<{
    read(to: Uint8Array): Promise<{ bytesRead: number }>;
    close(): Promise<void>;
  }>;
}

declare const process: { platform: string; env: Record<string, string | undefined> };

function usersCacheFolder(): string {
  const { platform, env } = process;
  if (env.XDG_CACHE_HOME) return env.XDG_CACHE_HOME;
  const home = (nodeModule("node:os") as { homedir(): string }).homedir();
  if (platform === "win32") return env.LOCALAPPDATA || `${home}/AppData/Local`;
  return home + (platform === "darwin" ? "/Library/Caches" : "/.cache");
}

/** Undefined if the host has no files. */
export function openDiskStore(): Store | undefined {
  const files = nodeModule<Files>("node:fs/promises");
  if (!files) return undefined;
  const { pathToFileURL } = nodeModule("node:url") as { pathToFileURL(path: string): URL };
  const folder = `${usersCacheFolder()}/fourlane/model-cache/`;
  const remove = (name: string): Promise<void> =>
    files.rm(folder + name, { recursive: true, force: true });
  const piecesOf = async function* (name: string): AsyncIterable<Uint8Array> {
    const buffer = new Uint8Array(pieceBytes);
    const file = await files.open(folder + name);
    try {
      for (;;) {
        const { bytesRead } = await file.read(buffer);
        if (bytesRead === 0) return;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      await file.close();
    }
  };
  const names = (): Promise<string[]> => files.readdir(folder).catch(() => []);
  return {
    names,
    open: async (name) => ({ source: pathToFileURL(folder + name), pieces: piecesOf(name) }),
    async write(name, pieces) {
      const draft = folder + name + Math.random();
      await files.mkdir(folder, { recursive: true, mode: 0o700 });
      await files.writeFile(draft, pieces);
      await files.rename(draft, folder + name);
    },
    remove,
    // The folder stays, since it may be a link to another disk.
    clear: async () => Promise.all((await names()).map(remove)),
  };
}
