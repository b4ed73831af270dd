import { cacheName } from "../io/cache_hooks.ts";
import { pieceBytes, type Store } from "./store.ts";

/** The Cache API takes only keys of HTTP, which an extension's own URLs are not. Nothing fetches these. */
export const keyStart = "https://fourlane.invalid/";

async function* piecesOf(blob: Blob): AsyncIterable<Uint8Array> {
  for (let at = 0; at < blob.size; at += pieceBytes) {
    const buffer = await blob.slice(at, at + pieceBytes).arrayBuffer();
    yield new Uint8Array(buffer);
    // This frees it at once. The collector would let most of the file pile up.
    (buffer as { transfer?(length: number): void }).transfer?.(0);
  }
}

export async function openBrowserStore(): Promise<Store> {
  const cache = await caches.open(cacheName);
  return {
    names: async () => (await cache.keys()).map(({ url }) => url.replace(keyStart, "")),
    async open(name) {
      const source = await ((await cache.match(keyStart + name)) as Response).blob();
      return { source, pieces: piecesOf(source) };
    },
    write(name, pieces) {
      // A blob would be a second copy of the file.
      const body = new ReadableStream({
        start(stream) {
          for (const piece of pieces) stream.enqueue(piece);
          stream.close();
        },
      });
      return cache.put(keyStart + name, new Response(body));
    },
    remove: (name) => cache.delete(keyStart + name),
    clear: () => caches.delete(cacheName),
  };
}
