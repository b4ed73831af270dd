// env.wasm.proxy in Chromium, from the packed package.
import assert from "node:assert/strict";
import { cp, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import * as vite from "vite";
import { isolation, launchChromium, strictPolicy, visit } from "../../scripts/lib/browser.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { buildByWebpack, developmentServer } from "./bundlers.mjs";
import { createProject } from "./project.mjs";

const root = join(await createProject(), "proxied");
const model = join(root, "negate.onnx");
const nodes = [{ op: "Neg", inputs: ["x"], outputs: ["y"] }];
await writeFile(
  model,
  writeOnnx({ inputs: { x: ["float32", [2]] }, outputs: { y: ["float32", [2]] }, nodes }),
);
await vite.build({ root, logLevel: "warn" });

const browser = await launchChromium({ hasGpu: true });
after(() => browser.close());

/** `hasEngine` says whether the thread that made the session has fetched an engine for itself. */
const inWorker = { device: "cpu", location: "cpu", data: [-1, 2], hasEngine: false, warnings: [] };
const inPlace = { ...inWorker, hasEngine: true };

/**
 * Returns the page's report, and the names of the files that it was sent.
 * @param {string} query
 * @param {{ folder?: string, policy?: string, missing?: string }} [site]
 */
async function open(query, { folder = join(root, "dist"), policy = strictPolicy, missing } = {}) {
  /** @type {string[]} */
  const sent = [];
  const server = await serve({
    folder,
    files: { "/negate.onnx": model },
    headers: { "content-security-policy": policy, ...isolation },
    routes: missing ? { [missing]: (_, response) => response.writeHead(404).end() } : {},
    onFile: (path) => sent.push(basename(path)),
  });
  try {
    return { report: (await visit(browser, `${server.url}/?${query}`)).result, sent };
  } finally {
    server.close();
  }
}

test("sessions run in one worker, with its threads", async () => {
  const { report, sent } = await open("threads=2");
  assert.deepEqual(report, inWorker);
  for (const file of [/^proxy_host-/, /^thread-/, /threads-.*\.wasm$/])
    assert.equal(sent.filter((name) => file.test(name)).length, 1, `${file} in ${sent}`);
});

test("the page's own fetch is given the model's URL as it was written", async () => {
  assert.deepEqual((await open("scenario=ownFetch")).report, inWorker);
});

for (const [page, query] of [
  ["a page that does not set proxy", "off"],
  ["a worker that does", "inWorker"],
]) {
  test(`${page} runs its sessions itself, and fetches nothing for it`, async () => {
    const { report, sent } = await open(query);
    assert.deepEqual(report, inPlace);
    assert.doesNotMatch(sent.join(), /proxy/);
  });
}

test("where no worker can start, sessions run on the page, and the first warns", async () => {
  const scripts = (await open("")).sent.filter((name) => name.startsWith("proxy"));
  assert.equal(scripts.length, 2);
  for (const { report } of [
    await open("", { policy: `${strictPolicy}; worker-src 'none'` }),
    await open("withoutWorkers"),
    await open("", { missing: `/assets/${scripts[0]}` }),
    await open("", { missing: `/assets/${scripts[1]}` }),
  ]) {
    assert.deepEqual({ ...report, warnings: [] }, inPlace);
    assert.equal(report.warnings.length, 1);
    assert.match(report.warnings[0], /env\.wasm\.proxy.*could not start/);
  }
});

test("the worker takes the GPU, and the page's buffers are copied to it and back", async () => {
  for (const scenario of ["gpu", "ownBuffers"])
    assert.deepEqual((await open(`scenario=${scenario}`)).report, {
      ...inWorker,
      device: "webgpu",
    });
});

test("a session that leaves its outputs on the GPU stays on the page", async () => {
  const { report } = await open("scenario=outputsOnGpu");
  assert.deepEqual(report, { ...inPlace, device: "webgpu", location: "gpu-buffer" });
});

test("the worker starts under webpack, and under Vite's development server", async (t) => {
  const folder = await buildByWebpack(root);
  await cp(join(root, "index.html"), join(folder, "index.html"));
  assert.deepEqual((await open("", { folder })).report, inWorker);
  assert.deepEqual((await visit(browser, await developmentServer(t, root))).result, inWorker);
});
