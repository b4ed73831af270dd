// npm run size: fails if a page would download too much.
import { join } from "node:path";
import { buildPackage, dist, wasmFiles } from "./lib/dist.mjs";
import {
  adaptersLimit,
  cacheLimit,
  downloadLimits,
  gpuLimit,
  gzippedSize,
  imageLimit,
  proxyLimit,
  scriptSizesOf,
  tuningLimit,
} from "./lib/downloads.mjs";
import { Failure, main } from "./lib/failure.mjs";

/** @type {{ title: string, engine: "lite" | "full", code: string }[]} */
const pages = [
  {
    title: "load",
    engine: "lite",
    code: 'import { load } from "fourlane"; window.load = load;',
  },
  {
    title: "load in a worker",
    engine: "lite",
    code: 'import { load } from "fourlane/worker"; window.load = load;',
  },
  {
    title: "InferenceSession",
    engine: "lite",
    code: 'import { InferenceSession, Tensor } from "fourlane"; window.ort = { InferenceSession, Tensor };',
  },
  {
    title: "loadGenerator",
    engine: "full",
    code: 'import { loadGenerator } from "fourlane/text"; window.loadGenerator = loadGenerator;',
  },
  {
    title: "everything but text",
    engine: "full",
    code: 'import * as all from "fourlane"; import { load } from "fourlane/worker"; window.all = [all, load];',
  },
];

const onDemand = [
  { title: "and on the GPU", script: "gpu.js", limit: gpuLimit },
  { title: "and with the cache", script: "cache.js", limit: cacheLimit },
  { title: "and with images", script: "image.js", limit: imageLimit },
];

/** These are measured as Vite builds them. */
const builtOnDemand = /** @type {const} */ ([
  { title: "and under proxy", part: "proxy", limit: proxyLimit },
  { title: "and with an adapter", part: "adapters", limit: adaptersLimit },
  { title: "and to fine-tune", part: "tuning", limit: tuningLimit },
]);

/** @param {number} bytes */
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;

/** A page downloads one of an engine's builds. @param {"lite" | "full"} engine */
async function largestBuildOf(engine) {
  const files = Object.values(wasmFiles).filter(
    (file) => file.includes("-lite") === (engine === "lite"),
  );
  return Math.max(...(await Promise.all(files.map((file) => gzippedSize(join(dist, file))))));
}

await main(async () => {
  await buildPackage();
  const tooLarge = [];
  const built = [];
  console.log("Gzipped, in a page that Vite has built, by what it uses:");
  for (const { title, engine, code } of pages) {
    const [sizes, wasm] = [await scriptSizesOf(code), await largestBuildOf(engine)];
    const { scripts } = sizes;
    built.push(sizes);
    const sum = `scripts ${kilobytes(scripts)} + ${engine} wasm ${kilobytes(wasm)}`;
    const limit = downloadLimits[engine];
    console.log(`${title.padEnd(20)}${sum} = ${kilobytes(scripts + wasm)} of ${kilobytes(limit)}`);
    if (scripts + wasm > limit) tooLarge.push(title);
  }
  for (const { title, script, limit } of onDemand) {
    const size = await gzippedSize(join(dist, script));
    console.log(`${title.padEnd(20)}${kilobytes(size)} more, of ${kilobytes(limit)}`);
    if (size > limit) tooLarge.push(script);
  }
  for (const { title, part, limit } of builtOnDemand) {
    const size = Math.max(...built.map((sizes) => sizes[part]));
    console.log(`${title.padEnd(20)}${kilobytes(size)} more, of ${kilobytes(limit)}`);
    if (size > limit) tooLarge.push(`the scripts for ${part}`);
  }
  if (tooLarge.length > 0) throw new Failure(`these pass their limit: ${tooLarge.join(", ")}`);
});
