// Runs clang-tidy on each C++ file once, as the wasm build compiles it where that build has it.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { buildFolder, configure } from "./cmake.mjs";
import { Failure } from "./failure.mjs";
import { projectFiles } from "./files.mjs";
import { root } from "./paths.mjs";
import { attempt, capture } from "./process.mjs";
import { systemProgram } from "./system.mjs";
import { clangTool, emscripten } from "./toolchain.mjs";

/** @typedef {{ file: string, command: string }} Entry A row of compile_commands.json. */

/**
 * Clang must be told the target and system headers, which a compiler driver knows by itself.
 * @param {"wasm" | "native"} preset
 * @param {string} flags
 * @returns {Promise<Entry[]>}
 */
async function entriesOf(preset, flags) {
  await configure(preset, { tests: true });
  /** @type {Entry[]} */
  const entries = JSON.parse(
    readFileSync(join(buildFolder(preset), "compile_commands.json"), "utf8"),
  );
  // A precompiled header suits only the compiler that made it.
  const precompiled = /(-Xclang )?-include(-pch)? (-Xclang )?\S*cmake_pch\S*/g;
  return entries.map((entry) => ({
    ...entry,
    command: `${entry.command.replace(precompiled, "")} ${flags}`,
  }));
}

async function writeDatabase() {
  const { env } = await emscripten();
  const wasmFlags = await capture(["em++", "--cflags", "-fwasm-exceptions", "-msimd128"], { env });
  const compiler = process.env.CXX ?? (await systemProgram("g++", "c++", "g++", "clang++"));
  const triple = (await capture([compiler, "-dumpmachine"])).trim();
  const wasm = await entriesOf("wasm", wasmFlags.trim());
  const native = await entriesOf("native", `--target=${triple} --no-default-config`);
  // A later entry wins. One kernel is also read as each other target, for its vector type's sake.
  const oneEach = new Map([...native, ...wasm].map((entry) => [entry.file, entry]));
  const gemm = [...native, ...wasm].filter(({ file }) => file.endsWith("/kernels/float/gemm.cpp"));
  const folder = join(root, "build", "tidy");
  mkdirSync(folder, { recursive: true });
  const entries = [...new Set([...oneEach.values(), ...gemm])];
  writeFileSync(join(folder, "compile_commands.json"), JSON.stringify(entries));
  return folder;
}

/** @param {string[]} paths Files or folders. With none, the whole project. */
export async function runClangTidy(paths) {
  // The programs in scripts/llama_cpp need headers that only the benchmark fetches.
  const sources = (await projectFiles(...paths)).filter(
    (file) => file.endsWith(".cpp") && !file.startsWith("scripts/llama_cpp/"),
  );
  if (sources.length === 0) throw new Failure(`no .cpp file is in ${paths.join(", ")}`);
  const command = [await clangTool("clang-tidy"), "--quiet", "-p", await writeDatabase()];
  const queue = sources.values();
  const findings = new Set();
  let failures = 0;
  async function work() {
    for (const file of queue) {
      const { ok, stdout, output } = await attempt([...command, file]);
      if (ok) continue;
      failures++;
      // A finding in a header comes once from each file that includes it.
      for (const finding of (stdout || output).split(/^(?=.*: error: )/m)) {
        if (!findings.has(finding)) console.log(finding.trimEnd());
        findings.add(finding);
      }
    }
  }
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  if (failures > 0) throw new Failure(`${failures} of ${sources.length} files have findings`);
}
