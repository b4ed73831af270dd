// npm run size: fails if a page would download too much.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { buildPackage, dist, wasmFiles } from "./lib/dist.mjs";
import { Failure, main } from "./lib/failure.mjs";

const limit = 385_000;

/** @param {number} bytes */
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;

/** @param {string} file */
function measure(file) {
  const bytes = readFileSync(join(dist, file));
  const gzipped = gzipSync(bytes).length;
  console.log(`${file.padEnd(32)}${kilobytes(bytes.length)}, gzipped ${kilobytes(gzipped)}`);
  return gzipped;
}

await main(async () => {
  await buildPackage();
  for (const file of ["onnxruntime.js", "worker.js", "worker_host.js"]) measure(file);
  const total =
    measure("index.js") +
    measure("core.js") +
    measure("thread.js") +
    Math.max(...Object.values(wasmFiles).map(measure));
  const verdict = `a page downloads ${kilobytes(total)} gzipped; the limit is ${kilobytes(limit)}`;
  if (total > limit) throw new Failure(verdict);
  console.log(`At most, ${verdict}.`);
});
