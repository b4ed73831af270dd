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

/** What the cache's script may add, for a page that uses the option `cache`. */
export const cacheLimit = 4_000;

/** What fourlane/image may add. */
export const imageLimit = 4_000;

/** What `env.wasm.proxy` may add: its script, and its worker's. */
export const proxyLimit = 30_000;

/** What a generator's adapters may add, and what fine-tuning may add to that: its worker's script. */
export const adaptersLimit = 8_000;
export const tuningLimit = 45_000;

/** @param {string} path */
export const gzippedSize = async (path) => gzipSync(await readFile(path)).length;

/**
 * The size of all scripts of a page with this code, those of its workers included. The GPU's and
 * the cache's are left out, since they are fetched only on demand. So are
 * those of adapters, of fine-tuning and of the proxy, which are counted apart.
 * @param {string} code
 */
export async function scriptSizesOf(code) {
  const vite = await import("vite");
  const folder = join(root, "build", "size");
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "index.html"), '<script type="module" src="./main.js"></script>');
  await writeFile(join(folder, "main.js"), code);
  const alias = {
    "fourlane/image": join(dist, "image.js"),
    "fourlane/text": join(dist, "text.js"),
    "fourlane/worker": join(dist, "worker.js"),
    fourlane: join(dist, "index.js"),
  };
  await vite.build({ root: folder, logLevel: "warn", resolve: { alias } });

  const assets = join(folder, "dist", "assets");
  // A generator's loop is in its worker's script or, without a worker, in the smaller text_pipeline.
  const isCounted = /^(?!gpu-|cache-|text_pipeline-).*\.js$/;
  const scripts = (await readdir(assets)).filter((file) => isCounted.test(file));
  const apart = /** @type {const} */ (["proxy", "adapters", "tuning"]);
  const sizes = { scripts: 0, proxy: 0, adapters: 0, tuning: 0 };
  for (const script of scripts) {
    const part = apart.find((start) => script.startsWith(start)) ?? "scripts";
    sizes[part] += await gzippedSize(join(assets, script));
  }
  return sizes;
}
