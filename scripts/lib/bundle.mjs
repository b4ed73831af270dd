// Bundles each entry file of web/ into the script of the same name, with a source map.
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { root } from "./paths.mjs";

const entries = [
  "adapters",
  "cache",
  "core",
  "gpu",
  "image",
  "index",
  "onnxruntime",
  "proxy",
  "proxy_host",
  "text",
  "text_core",
  "text_host",
  "text_pipeline",
  "thread",
  "tuning_host",
  "worker",
  "worker_host",
  "cli",
];

/** Comments that keep a bundler from following an import, and notices of licences. */
const keptComments = /@vite-ignore|webpackIgnore|@license/;

/** The libraries in text_core.js. */
const textLibraries = ["@huggingface/jinja", "@huggingface/tokenizers"];

/** @param {string[]} unwanted */
const entriesBut = (...unwanted) => entries.filter((name) => !unwanted.includes(name));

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
    "text/load.ts": "./text.js",
    "text/pipeline.ts": "./text_pipeline.js",
  }).map(([file, script]) => [join(root, "web", file), script]),
);

/** @type {import("esbuild").Plugin} */
const keepScriptsApart = {
  name: "keep scripts apart",
  setup(build) {
    build.onResolve({ filter: /\.ts$/ }, ({ path, resolveDir, kind, importer }) => {
      const script = scriptThatExports.get(join(resolveDir, path));
      if (script === undefined || kind === "entry-point") return undefined;
      const isItsOwnEntry = importer === join(root, "web", script.replace(/js$/, "ts"));
      return isItsOwnEntry ? undefined : { path: script, external: true };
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
  // The errors of the cache's script reach users only as the causes of others.
  const mayThrow = basename(script) !== "cache.js";
  const { code, map } = await minify(await readFile(script, "utf8"), {
    ecma: 2020,
    // Classes and top-level functions keep their names, which users see in logs and stack traces.
    toplevel: !mayThrow,
    keep_classnames: true,
    // Node prints the whole line that an uncaught error was thrown from.
    format: { max_line_len: mayThrow && 200, comments: keptComments },
    sourceMap: {
      content: await readFile(mapFile, "utf8"),
      includeSources: true,
      url: basename(mapFile),
    },
  });
  await writeFile(script, String(code));
  await writeFile(mapFile, String(map));
}

/** Writes the licences of the bundled libraries, and returns the notice of text_core.js. @param {string} outdir */
async function writeLicences(outdir) {
  const file = "THIRD_PARTY_LICENSES.txt";
  const names = [];
  const texts = [];
  for (const library of textLibraries) {
    const read = (/** @type {string} */ name) =>
      readFile(join(root, "node_modules", library, name), "utf8");
    const { version, license } = JSON.parse(await read("package.json"));
    names.push(`${library} ${version} (${license})`);
    texts.push(
      `text_core.js holds ${library} ${version}, under this licence:\n\n${await read("LICENSE")}`,
    );
  }
  const parserLicence = await readFile(join(root, "node_modules/jsonc-parser/LICENSE.md"), "utf8");
  texts.push(`cli.js holds jsonc-parser, under this licence:\n\n${parserLicence}`);
  await writeFile(join(outdir, file), texts.join("\n\n"));
  return `/*! @license Holds Hugging Face's ${names.join(" and ")}. See ${file} in the package fourlane. */`;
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
  // The worker that fine-tunes needs parts of the engine that core.js does not export.
  await esbuild.build({
    ...common,
    entryPoints: ["web/core.ts", "web/tuning_host.ts"],
    alias: { "fourlane:glue": glue },
  });
  // Without the glue, a script that would hold a second copy of the engine fails to build.
  await esbuild.build({
    ...common,
    entryPoints: entriesBut("core", "text_core", "tuning_host").map((name) => `web/${name}.ts`),
    plugins: [keepScriptsApart],
  });
  await esbuild.build({
    ...common,
    entryPoints: ["web/text_core.ts"],
    banner: { js: await writeLicences(outdir) },
  });
  // No page downloads the command.
  for (const name of entriesBut("cli")) await minifyInPlace(join(outdir, `${name}.js`));
}
