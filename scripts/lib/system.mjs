// Programs and data that come from the system's own packages.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { Unavailable } from "./failure.mjs";
import { attempt, which } from "./process.mjs";

/**
 * Installs with apt, where that takes no password.
 * @param {string} name
 */
async function tryToInstall(name) {
  const isRoot = process.getuid?.() === 0;
  if (!which("apt-get") || !(isRoot || (await attempt(["sudo", "-n", "true"])).ok)) return;
  const apt = [...(isRoot ? [] : ["sudo", "-n"]), "env", "DEBIAN_FRONTEND=noninteractive"];
  apt.push("apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120");
  console.log(`Installing the system package ${name}`);
  await attempt([...apt, "update"], { show: true });
  await attempt([...apt, "install", "--yes", "--no-install-recommends", name], { show: true });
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
