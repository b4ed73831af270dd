// A fresh clone has no node_modules, so the scripts import packages only after calling this.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runLogged } from "./log.mjs";
import { root } from "./paths.mjs";
import { npm } from "./process.mjs";
import { stage } from "./stage.mjs";

/** @param {string} path @returns {Record<string, { version: string, optional?: boolean }>} */
function lockedPackages(path) {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}

/** Installs the locked packages, unless they are there. */
export async function installDependencies() {
  // npm writes this record last, so an interrupted install leaves none.
  const installed = lockedPackages(join(root, "node_modules", ".package-lock.json"));
  const isStale = Object.entries(lockedPackages(join(root, "package-lock.json"))).some(
    ([path, { version, optional }]) => path && !optional && installed[path]?.version !== version,
  );
  if (!isStale) return;
  // With scripts, npm would start the build again through `prepare`.
  const command = npm("ci", "--ignore-scripts", "--include=dev");
  await stage("Installing npm packages", () => runLogged(command));
}
