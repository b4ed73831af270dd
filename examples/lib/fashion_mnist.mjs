// Reads Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research (MIT).
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { quit } from "./command.mjs";

/** @typedef {{ pixels: Uint8Array, label: number }} Image */

const size = 28 * 28;

/** The rows of a gzipped IDX file of bytes. @param {string} path @param {number} width */
function readIdx(path, width) {
  const bytes = gunzipSync(readFileSync(path));
  const count = bytes.readUInt32BE(4);
  const data = bytes.subarray(4 + 4 * bytes[3]);
  if (data.length !== count * width) throw new Error(`${path} has no rows of ${width} bytes`);
  return Array.from({ length: count }, (_, i) => data.subarray(i * width, (i + 1) * width));
}

/** The default folder is where Debian installs the data set. */
export function readFashionMnist(folder = "/usr/share/datasets/fashion-mnist") {
  /** @param {string} part @returns {Image[]} */
  function read(part) {
    const images = readIdx(join(folder, `${part}-images-idx3-ubyte.gz`), size);
    const labels = readIdx(join(folder, `${part}-labels-idx1-ubyte.gz`), 1);
    return images.map((pixels, i) => ({ pixels, label: labels[i][0] }));
  }
  try {
    return { train: read("train"), test: read("t10k") };
  } catch (error) {
    quit(
      `Could not read Fashion-MNIST: ${/** @type {Error} */ (error).message}\n` +
        "On Debian: apt install dataset-fashion-mnist. Or name a folder with the four .gz files of\n" +
        "https://github.com/zalandoresearch/fashion-mnist",
    );
  }
}

/** Scales the pixels to about mean 0 and variance 1, as SELU expects. @param {Image[]} batch */
export function imageFeeds(batch) {
  const data = new Float32Array(batch.length * size);
  for (const [row, { pixels }] of batch.entries()) {
    for (let i = 0; i < size; i++) data[row * size + i] = (pixels[i] - 73) / 90;
  }
  return {
    images: { shape: [batch.length, 1, 28, 28], data },
    labels: batch.map(({ label }) => label),
  };
}
