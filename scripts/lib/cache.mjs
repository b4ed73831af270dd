// Folders in the cache that count only once they are complete.
import { existsSync, readFileSync } from "node:fs";
import { link, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cache } from "./paths.mjs";
import { setProgress, stage } from "./stage.mjs";

/** @param {string} path */
function contentsOf(path) {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/** @param {unknown} error */
const codeOf = (error) => /** @type {NodeJS.ErrnoException} */ (error).code;

/** @param {number} pid */
function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/**
 * Waits until this process owns the file `path`, which holds its owner's id.
 * @param {string} path
 */
async function lock(path) {
  const claim = `${path}.${process.pid}`;
  await writeFile(claim, String(process.pid));
  for (;;) {
    try {
      await link(claim, path);
      return await rm(claim);
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    const owner = Number(contentsOf(path));
    if (owner === process.pid || (owner > 0 && !isRunning(owner))) {
      await rm(path, { force: true });
      continue;
    }
    setProgress(`waiting for process ${owner}, which holds ${path}`);
    await sleep(500);
  }
}

/**
 * Returns the folder `name` of the cache, which `make` creates unless it was made from `recipe`.
 * A marker written last says so: environments hold their own path and cannot be moved into place.
 * @param {string} name
 * @param {string} recipe
 * @param {(folder: string) => Promise<unknown>} make
 */
export async function cachedFolder(name, recipe, make) {
  const folder = join(cache, name);
  const marker = join(folder, ".complete");
  if (contentsOf(marker) === recipe) return folder;
  await mkdir(dirname(folder), { recursive: true });
  await stage(`Setting up ${name}`, async () => {
    await lock(`${folder}.lock`);
    try {
      if (contentsOf(marker) === recipe) return;
      setProgress(`into ${folder}`);
      await rm(marker, { force: true });
      await rm(folder, { recursive: true, force: true });
      await make(folder);
      await writeFile(marker, recipe);
    } finally {
      await rm(`${folder}.lock`, { force: true });
    }
  });
  return folder;
}
