// Bundles each entry file of web/ into the script of the same name, with a source map.
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { root } from "./paths.mjs";

const entries = ["core", "gpu", "index", "onnxruntime", "thread", "worker", "worker_host", "cli"];

/** Comments that keep a bundler from following an import. */
const noteToBundlers = /@vite-ignore|webpackIgnore/;

/** @param {string} unwanted */
const entriesBut = (unwanted) => entries.filter((name) => name !== unwanted);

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

/**
 * Uses Terser, because esbuild's minifier rewrites the `new URL(..., import.meta.url)` expressions
 * by which bundlers find the wasm, and limits the length of a line only by cutting strings.
 * @param {string} script
 */
async function minifyInPlace(script) {
  const { minify } = await import("terser");
  const mapFile = `${script}.map`;
  const { code, map } = await minify(await readFile(script, "utf8"), {
    ecma: 2020,
    // Classes and top-level functions keep their names, which users see in logs and stack traces.
    toplevel: false,
    keep_classnames: true,
    // Node prints the whole line that an uncaught error was thrown from.
    format: { max_line_len: 200, comments: noteToBundlers },
    sourceMap: {
      content: await readFile(mapFile, "utf8"),
      includeSources: true,
      url: basename(mapFile),
    },
  });
  await writeFile(script, String(code));
  await writeFile(mapFile, String(map));
}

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
    sourcemap: true,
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
    entryPoints: entriesBut("core").map((name) => `web/${name}.ts`),
    plugins: [keepScriptsApart],
  });
  // No page downloads the command.
  for (const name of entriesBut("cli")) await minifyInPlace(join(outdir, `${name}.js`));
}
