// Users' projects, outside the checkout so that they can see none of its node_modules.
import { mkdtemp, realpath, rename, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { capture, npm } from "./process.mjs";

/** Its name has a space, as users' folders do. */
export const newFolder = async () => realpath(await mkdtemp(join(tmpdir(), "fourlane test ")));

/** Packs dist/ as it is into fourlane.tgz of `folder`. @param {string} folder */
export async function packInto(folder) {
  const printed = await capture(npm("pack", "--ignore-scripts", "--pack-destination", folder));
  const tarball = join(folder, "fourlane.tgz");
  await rename(join(folder, printed.trim().split("\n").at(-1) ?? ""), tarball);
  return tarball;
}

/** @param {string} folder @param {object} manifest @param {string[]} flags */
export async function install(folder, manifest, ...flags) {
  await writeFile(join(folder, "package.json"), JSON.stringify({ private: true, ...manifest }));
  await capture(npm("install", "--no-audit", "--no-fund", ...flags), { cwd: folder });
}
