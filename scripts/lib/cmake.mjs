// Configures and builds the presets of CMakePresets.json.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { runLogged } from "./log.mjs";
import { runNinja } from "./ninja.mjs";
import { root } from "./paths.mjs";
import { capture } from "./process.mjs";
import { stage } from "./stage.mjs";
import { cppLibraries, systemProgram } from "./system.mjs";
import { buildTools, emscripten } from "./toolchain.mjs";

/** @typedef {"native" | "sanitize" | "races" | "fuzz" | "neon" | "wasm"} Preset */

/** @param {Preset} preset */
export const buildFolder = (preset) => join(root, "build", preset);

/** @param {Preset} preset */
async function environmentOf(preset) {
  return preset === "wasm" ? (await emscripten()).env : {};
}

/**
 * As a list for CMake. Conda's Clang has libFuzzer, but must be turned to the system's libraries.
 * @param {string | undefined} prefix
 */
async function nativeClang(prefix) {
  if (!prefix) return systemProgram("clang", "clang++");
  const triple = await capture([await systemProgram("g++", "c++", "g++"), "-dumpmachine"]);
  const system = `--sysroot=/;--gcc-toolchain=/usr;--target=${triple.trim()}`;
  return `${join(prefix, "bin", "clang++")};--no-default-config;${system}`;
}

/**
 * Without `tests`, no C++ library is needed.
 * @param {Preset} preset
 * @param {{ tests: boolean }} options
 */
export async function configure(preset, { tests }) {
  // Switching the tests off again would make Ninja forget that it has built them.
  if (!tests && existsSync(join(buildFolder(preset), "build.ninja"))) return;
  if (tests) await cppLibraries();
  const { cmake, ninja } = await buildTools();
  const { prefix } = await emscripten();
  const command = [cmake, "--preset", preset, `-DCMAKE_MAKE_PROGRAM=${ninja}`];
  command.push(`-DFOURLANE_TESTS=${tests ? "ON" : "OFF"}`);
  if (tests && prefix) command.push(`-Ddoctest_DIR=${join(prefix, "lib", "cmake", "doctest")}`);
  if (preset === "fuzz") command.push(`-DCMAKE_CXX_COMPILER=${await nativeClang(prefix)}`);
  if (preset === "wasm") command.unshift("emcmake");
  const env = await environmentOf(preset);
  await stage(`Configuring build/${preset}`, () => runLogged(command, { env }));
}

/**
 * With no targets, builds all of them.
 * @param {Preset} preset
 * @param {string[]} targets
 */
export async function compile(preset, ...targets) {
  const { ninja } = await buildTools();
  const options = { cwd: buildFolder(preset), env: await environmentOf(preset) };
  await stage(`Compiling build/${preset}`, () => runNinja([ninja, ...targets], options));
}
