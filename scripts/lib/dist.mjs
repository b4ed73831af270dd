// Builds the package's files into dist/.
import { copyFile, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { buildFolder, compile, configure } from "./cmake.mjs";
import { installDependencies } from "./dependencies.mjs";
import { Failure } from "./failure.mjs";
import { root } from "./paths.mjs";
import { packageProgram, run } from "./process.mjs";

export const dist = join(root, "dist");

/** The file that each CMake target ships as. */
export const wasmFiles = { simd128: "fourlane.wasm", relaxed: "fourlane-relaxed.wasm" };

/**
 * One glue starts both modules, so their imports and exports must match.
 * @param {string} folder
 */
export async function checkOneGlueServesBoth(folder) {
  const [simd128, relaxed] = await Promise.all(
    ["simd128", "relaxed"].map(async (target) => {
      const glue = await readFile(join(folder, `${target}.js`), "utf8");
      return glue.replaceAll(`${target}.wasm`, "");
    }),
  );
  if (simd128 !== relaxed) {
    throw new Failure(`simd128.js and relaxed.js in ${folder} differ in more than the wasm's name`);
  }
}

export async function buildPackage() {
  await installDependencies();
  await configure("wasm", { tests: false });
  await compile("wasm", ...Object.keys(wasmFiles));
  const built = join(buildFolder("wasm"), "wasm");
  await checkOneGlueServesBoth(built);

  await rm(dist, { recursive: true, force: true });
  const esbuild = await import("esbuild");
  await esbuild.build({
    absWorkingDir: root,
    entryPoints: ["web/index.ts"],
    alias: { "fourlane:glue": join(built, "simd128.js") },
    bundle: true,
    format: "esm",
    target: "es2022",
    // Not minified: that rewrites the `new URL` expressions by which bundlers find the wasm.
    outdir: dist,
  });
  for (const [target, file] of Object.entries(wasmFiles)) {
    await copyFile(join(built, `${target}.wasm`), join(dist, file));
  }
  await run([packageProgram("tsc"), "--project", "web"]);
}
