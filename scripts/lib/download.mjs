import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { Failure } from "./failure.mjs";
import { setProgress, stage } from "./stage.mjs";

export const hubUrl = () => process.env.HF_ENDPOINT || "https://huggingface.co";

/** @param {number} bytes */
const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

/**
 * Writes the body at `url` to `path`, and returns its SHA-256.
 * @param {string} url
 * @param {string} path
 */
async function save(url, path) {
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
  const hash = createHash("sha256");
  const file = await open(path, "w");
  const total = Number(response.headers.get("content-length"));
  let received = 0;
  try {
    for await (const chunk of response.body) {
      await file.appendFile(chunk);
      hash.update(chunk);
      received += chunk.length;
      setProgress(`${megabytes(received)}${total > 0 ? ` of ${megabytes(total)}` : ""} MB`);
    }
  } finally {
    await file.close();
  }
  return hash.digest("hex");
}

/**
 * Downloads `url` unless `path` exists. The file appears only whole and with the right checksum.
 * @param {string} url
 * @param {string} path
 * @param {string} sha256
 */
export async function download(url, path, sha256) {
  if (existsSync(path)) return;
  await mkdir(dirname(path), { recursive: true });
  const partial = `${path}.${process.pid}.partial`;
  try {
    await stage(`Downloading ${basename(path)}`, async () => {
      const actual = await save(url, partial);
      if (actual !== sha256) throw new Error(`its SHA-256 is ${actual}, but should be ${sha256}`);
    });
    await rename(partial, path);
  } catch (error) {
    const { message, cause } = /** @type {Error} */ (error);
    const detail = cause instanceof Error ? ` (${cause.message})` : "";
    throw new Failure(`could not download ${url}: ${message}${detail}`);
  } finally {
    await rm(partial, { force: true });
  }
}
