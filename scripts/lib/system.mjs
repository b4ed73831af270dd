// Programs and data that come from the system's own packages.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { report, Unavailable } from "./failure.mjs";
import { runLogged } from "./log.mjs";
import { attempt, which } from "./process.mjs";
import { stage } from "./stage.mjs";

/**
 * Installs with apt, where that takes no password. A failure is only reported: the caller decides.
 * @param {string} name
 */
async function tryToInstall(name) {
  const isRoot = process.getuid?.() === 0;
  if (!which("apt-get") || !(isRoot || (await attempt(["sudo", "-n", "true"])).ok)) return;
  const apt = [...(isRoot ? [] : ["sudo", "-n"]), "env", "DEBIAN_FRONTEND=noninteractive"];
  apt.push("apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120");
  await stage(`Installing the system package ${name}`, async () => {
    // One source that is out of reach fails the update, and the others may still have the package.
    await runLogged([...apt, "update"]).catch(() => {});
    await runLogged([...apt, "install", "--yes", "--no-install-recommends", name]);
  }).catch(report);
}

/**
 * The path of one of `programs`, which the Debian package provides.
 * @param {string} debianPackage
 * @param {string[]} programs
 */
export async function systemProgram(debianPackage, ...programs) {
  if (!which(...programs)) await tryToInstall(debianPackage);
  const found = which(...programs);
  if (found) return found;
  throw new Unavailable(`put ${programs[0]} on PATH (on Debian: apt install ${debianPackage})`);
}

/**
 * The folder of `file`, which the Debian package provides.
 * @param {string} debianPackage
 * @param {string} file
 */
export async function systemFolder(debianPackage, file) {
  if (!existsSync(file)) await tryToInstall(debianPackage);
  if (existsSync(file)) return dirname(file);
  throw new Unavailable(`${file} is missing (on Debian: apt install ${debianPackage})`);
}

/** Where these cannot be installed, CMake downloads them. */
export async function cppLibraries() {
  const headers = {
    "nlohmann-json3-dev": "nlohmann/json.hpp",
    "libcli11-dev": "CLI/CLI.hpp",
    "libbenchmark-dev": "benchmark/benchmark.h",
  };
  for (const [name, header] of Object.entries(headers)) {
    if (!existsSync(`/usr/include/${header}`)) await tryToInstall(name);
  }
}

export async function chromium() {
  const given = process.env.FOURLANE_CHROMIUM;
  if (given) return given;
  const onMac = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
  return systemProgram("chromium", "chromium", "chromium-browser", "google-chrome", onMac);
}
