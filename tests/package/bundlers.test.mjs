import assert from "node:assert/strict";
import { cp, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import * as esbuild from "esbuild";
import * as vite from "vite";
import webpack from "webpack";
import { isolation, launchChromium, strictPolicy, visit } from "../../scripts/lib/browser.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { checkProbe } from "../models/probe.mjs";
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

/** Serves a build under a strict policy. @param {import("node:test").TestContext} t @param {string} folder */
async function checkBuild(t, folder) {
  for (const file of await readdir(folder, { recursive: true })) {
    if (!file.endsWith(".js")) continue;
    const hasDropIn = (await readFile(join(folder, file), "utf8")).includes(
      "freeDimensionOverrides",
    );
    assert.ok(!hasDropIn, `${file} has onnxruntime's names, which the page does not import`);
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

test("a page of Vite's development server runs a model", async (t) => {
  const address = { host: "127.0.0.1", port: 0, headers: isolation };
  const server = await vite.createServer({ root: project, logLevel: "warn", server: address });
  t.after(() => server.close());
  const { resolvedUrls } = await server.listen();
  assert.ok(resolvedUrls);
  await checkPages(resolvedUrls.local[0]);
});

test("a page built by webpack runs a model", async (t) => {
  const path = join(project, "by-webpack");
  const compiler = webpack({
    mode: "production",
    context: project,
    entry: "./main.js",
    output: { path },
    performance: false,
  });
  const { errors, warnings } = (await promisify(compiler.run.bind(compiler))())?.toJson() ?? {};
  assert.deepEqual([errors, warnings], [[], []]);
  await checkBuild(t, path);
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
    if (/\.wasm$|^(core|gpu|thread|worker_host)\.js$/.test(file))
      await cp(join(dist, file), join(outdir, file));
  }
  await checkBuild(t, outdir);
});
