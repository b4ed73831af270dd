import assert from "node:assert/strict";
import { copyFile, cp, mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import * as vite from "vite";
import { isolation, launchChromium, strictPolicy, visit } from "../../scripts/lib/browser.mjs";
import { capture, npm, packageProgram } from "../../scripts/lib/process.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { checkProbe, probeFeeds, probeModel } from "../models/probe.mjs";
import { checkScript, createProject, temporaryFolder } from "./project.mjs";

const packed = await temporaryFolder();
await capture(npm("pack", "--ignore-scripts", "--pack-destination", packed));
const project = await temporaryFolder();
await createProject(project, join(packed, (await readdir(packed))[0]));

await cp(join(project, "vite"), project, { recursive: true });
await mkdir(join(project, "public"));
await copyFile(probeModel, join(project, "public", "model.onnx"));
await writeFile(join(project, "public", "feeds.json"), probeFeeds);

const browser = await launchChromium();
after(() => browser.close());

/** @param {string} url */
async function checkPage(url, threads = 1) {
  const { result, wasmRequests } = await visit(browser, `${url}?${threads}`);
  assert.equal(result.threads, threads);
  await checkProbe(result.state);
  assert.equal(wasmRequests.length, 1);
  assert.match(wasmRequests[0], /fourlane-relaxed/);
}

test("the package brings no other", async () => {
  const installed = await readdir(join(project, "node_modules"));
  assert.deepEqual(
    installed.filter((name) => !name.startsWith(".")),
    ["fourlane"],
  );
});

test("import runs a model", () => checkScript(project, "import.mjs"));
test("require runs a model", () => checkScript(project, "require.cjs"));
test("initSync runs a model with the exported wasm", () => checkScript(project, "sync.cjs"));

for (const module of ["nodenext", "preserve"]) {
  test(`a strict program compiles against the types, with --module ${module}`, async () => {
    const strict = ["--strict", "--exactOptionalPropertyTypes", "--noUncheckedIndexedAccess"];
    const options = [...strict, "--noEmit", "--target", "es2022", "--module", module];
    await capture([packageProgram("tsc"), ...options, "types/consumer.mts"], { cwd: project });
  });
}

test("a page built by Vite runs a model under a strict policy", async (t) => {
  const logger = vite.createLogger("warn");
  await vite.build({ root: project, customLogger: logger, logLevel: "warn" });
  assert.equal(logger.hasWarned, false);
  const headers = { "content-security-policy": strictPolicy, ...isolation };
  const server = await serve({ folder: join(project, "dist"), headers });
  t.after(() => server.close());
  for (const threads of [1, 2]) await checkPage(server.url, threads);
});

test("a page of Vite's development server runs a model", async (t) => {
  const address = { host: "127.0.0.1", port: 0, headers: isolation };
  const server = await vite.createServer({ root: project, logLevel: "warn", server: address });
  t.after(() => server.close());
  const { resolvedUrls } = await server.listen();
  assert.ok(resolvedUrls);
  for (const threads of [1, 2]) await checkPage(resolvedUrls.local[0], threads);
});
