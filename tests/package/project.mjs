// A user's project, outside the checkout so that it can see none of its node_modules.
import { cp, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { capture, npm } from "../../scripts/lib/process.mjs";
import { checkProbe, probeFeeds, probeModel } from "../models/probe.mjs";

/** Removed after the tests. Its name has a space, as users' folders do. */
export async function temporaryFolder() {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "fourlane test ")));
  after(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

/**
 * Installs `spec` in the empty `folder`, and adds the fixtures.
 * @param {string} folder
 * @param {string} spec
 */
export async function createProject(folder, spec) {
  await writeFile(join(folder, "package.json"), '{ "private": true }\n');
  await capture(npm("install", spec), { cwd: folder });
  await cp(join(import.meta.dirname, "fixtures"), folder, { recursive: true });
}

/**
 * Runs a script of fixtures/node, and checks what it prints.
 * @param {string} folder
 * @param {string} script
 */
export async function checkScript(folder, script) {
  const command = [process.execPath, join("node", script), probeModel, probeFeeds];
  await checkProbe(JSON.parse(await capture(command, { cwd: folder })));
}
