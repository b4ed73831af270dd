// Bundles each entry file of web/ into the script of the same name.
import { join } from "node:path";
import { root } from "./paths.mjs";

const otherEntries = ["index", "onnxruntime", "thread", "worker", "worker_host", "cli"];

/**
 * Where another script imports one of these files, it gets the script that already exports the
 * file's functions. So the engine is downloaded once, and `load` has one set of shared engines.
 */
const scriptThatExports = new Map(
  Object.entries({
    "core.ts": "./core.js",
    "graph/engine.ts": "./core.js",
    "model/inspect.ts": "./core.js",
    "model/load.ts": "./core.js",
    "onnxruntime.ts": "./onnxruntime.js",
  }).map(([file, script]) => [join(root, "web", file), script]),
);

/** @type {import("esbuild").Plugin} */
const keepScriptsApart = {
  name: "keep scripts apart",
  setup(build) {
    build.onResolve({ filter: /\.ts$/ }, ({ path, resolveDir, kind }) => {
      const script = scriptThatExports.get(join(resolveDir, path));
      return script && kind !== "entry-point" ? { path: script, external: true } : undefined;
    });
  },
};

/** @param {string} glue The path of Emscripten's JavaScript. @param {string} outdir */
export async function bundleScripts(glue, outdir) {
  const esbuild = await import("esbuild");
  /** @type {import("esbuild").BuildOptions} */
  const common = {
    absWorkingDir: root,
    bundle: true,
    format: "esm",
    target: "es2022",
    external: ["node:*"],
    outdir,
  };
  await esbuild.build({
    ...common,
    entryPoints: ["web/core.ts"],
    alias: { "fourlane:glue": glue },
  });
  // Without the glue, a script that would hold a second copy of the engine fails to build.
  await esbuild.build({
    ...common,
    entryPoints: otherEntries.map((name) => `web/${name}.ts`),
    plugins: [keepScriptsApart],
  });
}
