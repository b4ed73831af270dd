// A user's project with the package and the fixtures in it.
import { copyFile, cp, mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after } from "node:test";
import { install, newFolder, packInto } from "../../scripts/lib/packed.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { checkProbe, probeFeeds, probeModel } from "../models/probe.mjs";

/** Installs `spec`, by default the packed tarball. It is removed after the tests. @param {string} [spec] */
export async function createProject(spec) {
  const folder = await newFolder();
  after(() => rm(folder, { recursive: true, force: true }));
  await install(folder, { dependencies: { fourlane: spec ?? `file:${await packInto(folder)}` } });
  await cp(join(import.meta.dirname, "fixtures"), folder, { recursive: true });
  await mkdir(join(folder, "public"));
  await copyFile(probeModel, join(folder, "public", "model.onnx"));
  await writeFile(join(folder, "public", "feeds.json"), probeFeeds);
  return folder;
}

/**
 * Runs a script of fixtures/node, and checks what it prints.
 * @param {string} folder
 * @param {string} script
 */
export async function checkScript(folder, script, runtime = [process.execPath], env = {}) {
  const command = [...runtime, join("node", script), probeModel, probeFeeds];
  await checkProbe(JSON.parse(await capture(command, { cwd: folder, env })));
}

/** Each of these runs in every server-side runtime. */
export const scripts = [
  "import.mjs",
  "require.cjs",
  "sync.cjs",
  "threads.mjs",
  "worker.mjs",
  "session.cjs",
];
