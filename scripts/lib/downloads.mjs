// What a page downloads, gzipped, when Vite has built it for production.
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { dist } from "./dist.mjs";
import { root } from "./paths.mjs";

/** In bytes, for scripts and wasm together. They are never raised: move rare operators to full. */
export const downloadLimits = { lite: 250_000, full: 500_000 };

/** What the GPU's script may add, for a page that uses it. */
export const gpuLimit = 50_000;

/** @param {string} path */
export const gzippedSize = async (path) => gzipSync(await readFile(path)).length;

/**
 * The size of all scripts of a page with this code, those of its workers included. The GPU's is
 * left out, since it is fetched only on demand.
 * @param {string} code
 */
export async function scriptSizeOf(code) {
  const vite = await import("vite");
  const folder = join(root, "build", "size");
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "index.html"), '<script type="module" src="./main.js"></script>');
  await writeFile(join(folder, "main.js"), code);
  const alias = {
    "fourlane/text": join(dist, "text.js"),
    "fourlane/worker": join(dist, "worker.js"),
    fourlane: join(dist, "index.js"),
  };
  await vite.build({ root: folder, logLevel: "warn", resolve: { alias } });

  const assets = join(folder, "dist", "assets");
  const scripts = (await readdir(assets)).filter((file) => /^(?!gpu-).*\.js$/.test(file));
  let total = 0;
  for (const script of scripts) total += await gzippedSize(join(assets, script));
  return total;
}
