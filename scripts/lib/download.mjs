import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { Failure } from "./failure.mjs";

export const hubUrl = () => process.env.HF_ENDPOINT || "https://huggingface.co";

/** @param {string} name @param {number} total Bytes, or 0 if unknown. */
async function progressBar(name, total) {
  const { SingleBar } = await import("cli-progress");
  const bar = new SingleBar({
    format: total > 0 ? `[{bar}] {value}/{total} MB  ${name}` : `{value} MB  ${name}`,
    formatValue: (bytes) => (bytes / 1e6).toFixed(1),
    noTTYOutput: true,
  });
  bar.start(total, 0);
  return bar;
}

/**
 * Writes the body at `url` to `path`, and returns its SHA-256.
 * @param {string} url
 * @param {string} path
 * @param {string} name
 */
async function save(url, path, name) {
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
  const hash = createHash("sha256");
  const file = await open(path, "w");
  const bar = await progressBar(name, Number(response.headers.get("content-length")));
  try {
    for await (const chunk of response.body) {
      await file.appendFile(chunk);
      hash.update(chunk);
      bar.increment(chunk.length);
    }
  } finally {
    bar.stop();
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
    const actual = await save(url, partial, basename(path));
    if (actual !== sha256) throw new Error(`its SHA-256 is ${actual}, but should be ${sha256}`);
    await rename(partial, path);
  } catch (error) {
    const { message, cause } = /** @type {Error} */ (error);
    const detail = cause instanceof Error ? ` (${cause.message})` : "";
    throw new Failure(`could not download ${url}: ${message}${detail}`);
  } finally {
    await rm(partial, { force: true });
  }
}
