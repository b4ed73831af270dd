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
  lite_simd128: "fourlane-lite.wasm",
  lite_relaxed: "fourlane-lite-relaxed.wasm",
  lite_simd128_threads: "fourlane-lite-threads.wasm",
  lite_relaxed_threads: "fourlane-lite-relaxed-threads.wasm",
};

/**
 * One glue starts all modules, so each must have the exports that it calls, and ask for no import
 * that it lacks.
 * @param {string} folder
 */
export async function checkOneGlueServesAll(folder) {
  /** @param {string} target */
  async function interfaceOf(target) {
    const code = await readFile(join(folder, `${target}.js`), "utf8");
    const imports = /wasmImports ?= ?\{([^}]*)\}/.exec(code)?.[1].match(/\w+(?= ?:)/g);
    const exports = code.match(/(?<=wasmExports\[["'])\w+/g);
    if (!imports || !exports)
      throw new Failure(`${target}.js in ${folder} names no imports or exports`);
    return { imports, exports };
  }
  const glue = await interfaceOf("glue");
  for (const target of Object.keys(wasmFiles)) {
    const { imports, exports } = await interfaceOf(target);
    const unmatched = [
      ...imports.filter((name) => !glue.imports.includes(name)),
      ...glue.exports.filter((name) => !exports.includes(name)),
    ];
    if (unmatched.length > 0)
      throw new Failure(`glue.js and ${target}.js in ${folder} differ in ${unmatched.join(", ")}`);
  }
}

export async function buildPackage() {
  await installDependencies();
  await configure("wasm", { tests: false });
  await compile("wasm", "glue", ...Object.keys(wasmFiles));
  const built = join(buildFolder("wasm"), "wasm");
  await checkOneGlueServesAll(built);

  await stage("Bundling the package", () => fillDist(built));
}

/** @param {string} built The folder of the wasm modules and their glue. */
async function fillDist(built) {
  await rm(dist, { recursive: true, force: true });
  await bundleScripts(join(built, "glue.js"), dist);
  for (const [target, file] of Object.entries(wasmFiles)) {
    await copyFile(join(built, `${target}.wasm`), join(dist, file));
  }
  await runLogged([packageProgram("tsc"), "--project", "web"]);
}
