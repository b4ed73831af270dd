import assert from "node:assert/strict";
import { cp, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import * as esbuild from "esbuild";
import * as vite from "vite";
import { isolation, launchChromium, strictPolicy, visit } from "../../scripts/lib/browser.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { checkProbe } from "../models/probe.mjs";
import { bytesOf, reciter, writeFiles } from "../support/language_models.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { buildByWebpack, developmentServer } from "./bundlers.mjs";
import { createProject } from "./project.mjs";

const project = await createProject();
await cp(join(project, "bundled"), project, { recursive: true });

const browser = await launchChromium({ hasGpu: true });
after(() => browser.close());

/** @param {string} url */
async function checkPages(url) {
  for (const threads of [1, 2]) {
    const { result, wasmRequests } = await visit(browser, `${url}?threads=${threads}`);
    assert.deepEqual([result.threads, wasmRequests.length], [threads, 1]);
    await checkProbe(result.state);
    await checkProbe((await visit(browser, `${url}?threads=${threads}&worker`)).result.state);
  }
  for (const place of ["page", "worker"]) {
    const { result } = await visit(browser, `${url}?threads=1&device=webgpu&${place}`);
    assert.equal(result.device, "webgpu");
    await checkProbe(result.state);
  }
}

/** A word of each part that only some pages need. */
const marks = {
  "onnxruntime's names": "freeDimensionOverrides",
  "the tokenizer": "pre_tokenizer",
  "the template engine": "endmacro",
};

/** Serves a build under a strict policy. @param {import("node:test").TestContext} t @param {string} folder */
async function checkBuild(t, folder) {
  for (const file of await readdir(folder, { recursive: true })) {
    if (!file.endsWith(".js")) continue;
    const code = await readFile(join(folder, file), "utf8");
    for (const [part, mark] of Object.entries(marks))
      assert.ok(!code.includes(mark), `${file} has ${part}, which the page does not import`);
  }
  await cp(join(project, "public"), folder, { recursive: true });
  await cp(join(project, "index.html"), join(folder, "index.html"), { force: false });
  const server = await serve({
    folder,
    headers: { "content-security-policy": strictPolicy, ...isolation },
  });
  t.after(() => server.close());
  await checkPages(server.url);
}

test("a page built by Vite runs a model", async (t) => {
  const logger = vite.createLogger("warn");
  await vite.build({ root: project, customLogger: logger, logLevel: "warn" });
  assert.equal(logger.hasWarned, false);
  await checkBuild(t, join(project, "dist"));
});

test("an alias switches a bundle over from onnxruntime-web", async (t) => {
  const folder = join(project, "aliased");
  await cp(join(project, "public"), join(folder, "public"), { recursive: true });
  const alias = [{ find: /^onnxruntime-(web|common)/, replacement: "fourlane" }];
  await vite.build({ root: folder, logLevel: "warn", resolve: { alias } });
  const server = await serve({ folder: join(folder, "dist") });
  t.after(() => server.close());
  const { result, wasmRequests } = await visit(browser, server.url);
  assert.match(wasmRequests.join(), /^\/assets\/fourlane[^,]*$/);
  await checkProbe(result);
});

test("a page of Vite's development server runs a model", async (t) =>
  checkPages(await developmentServer(t, project)));

test("a page built by webpack runs a model", async (t) =>
  checkBuild(t, await buildByWebpack(project)));

test("a page built by Vite or webpack generates text, with Hugging Face's libraries, and fine-tunes", async (t) => {
  const root = join(project, "chat");
  const model = writeFiles(join(root, "model"), reciter(bytesOf("Grüß dich")));
  const learner = writeFiles(join(root, "learner"), tinyLlama({ layers: 1 }).files);
  const development = await developmentServer(t, root);
  assert.equal((await visit(browser, development)).result, "Grüß dich");
  assert.equal((await visit(browser, `${development}?learn`)).result, "yes");
  await vite.build({ root, logLevel: "warn" });
  for (const folder of [join(root, "dist"), await buildByWebpack(root)]) {
    await cp(join(root, "index.html"), join(folder, "index.html"), { force: false });
    /** @type {string[]} */
    const sent = [];
    const server = await serve({
      folder,
      folders: { "/model/": model, "/learner/": learner },
      headers: { "content-security-policy": strictPolicy, ...isolation },
      onFile: (path) => sent.push(path),
    });
    t.after(() => server.close());
    assert.equal((await visit(browser, server.url)).result, "Grüß dich");
    const scripts = await Promise.all(
      sent.filter((path) => path.endsWith(".js")).map((path) => readFile(path, "utf8")),
    );
    // The page does not fetch what its worker has.
    for (const mark of [marks["the tokenizer"], marks["the template engine"], "wasm-unsafe-eval"])
      assert.equal(scripts.filter((code) => code.includes(mark)).length, 1, mark);
    assert.doesNotMatch(scripts.join(), /cannot be fine-tuned|indexedDB/);
    assert.equal((await visit(browser, `${server.url}?learn`)).result, "yes");
  }
});

test("a page built by esbuild runs a model, with the package's files copied beside it", async (t) => {
  const outdir = join(project, "by-esbuild");
  const options = /** @type {const} */ ({ absWorkingDir: project, bundle: true, format: "esm" });
  assert.deepEqual(
    (await esbuild.build({ ...options, entryPoints: ["main.js"], outdir })).warnings,
    [],
  );
  const dist = join(project, "node_modules", "fourlane", "dist");
  for (const file of await readdir(dist)) {
    if (/\.wasm$|^(cache|core|gpu|thread|worker_host)\.js$/.test(file))
      await cp(join(dist, file), join(outdir, file));
  }
  await checkBuild(t, outdir);
});
