// Builds the package's files into dist/.
import { copyFile, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { bundleScripts } from "./bundle.mjs";
import { buildFolder, compile, configure } from "./cmake.mjs";
import { installDependencies } from "./dependencies.mjs";
import { Failure } from "./failure.mjs";
import { runLogged } from "./log.mjs";
import { root } from "./paths.mjs";
import { packageProgram } from "./process.mjs";
import { stage } from "./stage.mjs";

export const dist = join(root, "dist");

/** The file that each CMake target ships as. */
export const wasmFiles = {
  simd128: "fourlane.wasm",
  relaxed: "fourlane-relaxed.wasm",
  simd128_threads: "fourlane-threads.wasm",
  relaxed_threads: "fourlane-relaxed-threads.wasm",
};

/**
 * One glue starts all modules, so their imports and exports must match.
 * @param {string} folder
 */
export async function checkOneGlueServesAll(folder) {
  /** @param {string} target */
  async function interfaceOf(target) {
    const glue = await readFile(join(folder, `${target}.js`), "utf8");
    const names = glue.match(/wasmImports ?= ?\{[^}]*\}|wasmExports\["\w+"\]/g);
    if (!names) throw new Failure(`${target}.js in ${folder} names no imports or exports`);
    return names.join();
  }
  for (const target of Object.keys(wasmFiles)) {
    if ((await interfaceOf(target)) === (await interfaceOf("simd128"))) continue;
    throw new Failure(
      `simd128.js and ${target}.js in ${folder} differ in their imports or exports`,
    );
  }
}

export async function buildPackage() {
  await installDependencies();
  await configure("wasm", { tests: false });
  await compile("wasm", ...Object.keys(wasmFiles));
  const built = join(buildFolder("wasm"), "wasm");
  await checkOneGlueServesAll(built);

  await stage("Bundling the package", () => fillDist(built));
}

/** @param {string} built The folder of the wasm modules and their glue. */
async function fillDist(built) {
  await rm(dist, { recursive: true, force: true });
  await bundleScripts(join(built, "simd128.js"), dist);
  for (const [target, file] of Object.entries(wasmFiles)) {
    await copyFile(join(built, `${target}.wasm`), join(dist, file));
  }
  await runLogged([packageProgram("tsc"), "--project", "web"]);
}
