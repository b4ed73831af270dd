// npm run size: fails if a page would download too much.
import { join } from "node:path";
import { buildPackage, dist, wasmFiles } from "./lib/dist.mjs";
import { downloadLimits, gpuLimit, gzippedSize, scriptSizeOf } from "./lib/downloads.mjs";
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
  console.log("Gzipped, in a page that Vite has built, by what it uses:");
  for (const { title, engine, code } of pages) {
    const [scripts, wasm] = [await scriptSizeOf(code), await largestBuildOf(engine)];
    const sum = `scripts ${kilobytes(scripts)} + ${engine} wasm ${kilobytes(wasm)}`;
    const limit = downloadLimits[engine];
    console.log(`${title.padEnd(20)}${sum} = ${kilobytes(scripts + wasm)} of ${kilobytes(limit)}`);
    if (scripts + wasm > limit) tooLarge.push(title);
  }
  const gpu = await gzippedSize(join(dist, "gpu.js"));
  console.log(`${"and on the GPU".padEnd(20)}${kilobytes(gpu)} more, of ${kilobytes(gpuLimit)}`);
  if (gpu > gpuLimit) tooLarge.push("the GPU's script");
  if (tooLarge.length > 0) throw new Failure(`these pass their limit: ${tooLarge.join(", ")}`);
});
