import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import * as fourlane from "fourlane";
import { error, startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const { init, initSync, load } = fourlane;
const bytes = writeOnnx({
  inputs: { x: ["float32", [1]] },
  outputs: { y: ["float32", [1]] },
  nodes: [{ op: "Neg", inputs: ["x"], outputs: ["y"] }],
});
const wasm = readFileSync(createRequire(import.meta.url).resolve("fourlane/fourlane.wasm"));
const assertWorks = (model) => assert.equal(model.run({ x: 2 }).y.data[0], -2);

const routes = {
  "/model": (response) => response.end(bytes),
  "/compressed": (response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(bytes)),
  "/page": (response) => response.end("<!doctype html><title>Sign in</title>"),
  "/stalls": (response) => response.writeHead(200, { "content-length": 1000 }).write(bytes),
  "/breaks": (response) =>
    response.writeHead(200, { "content-length": 1000 }).write(bytes, () => response.destroy()),
  "/wasm": (response) => response.end(wasm),
};
const server = createServer((request, response) =>
  routes[request.url] ? routes[request.url](response) : response.writeHead(404).end(),
);
await once(server.listen(0, "127.0.0.1"), "listening");
server.unref();
const site = `http://127.0.0.1:${server.address().port}`;
const folder = mkdtempSync(join(tmpdir(), "fourlane load "));
after(() => {
  server.closeAllConnections();
  rmSync(folder, { recursive: true });
});

test("the package exports only its public names", () => {
  assert.deepEqual(Object.keys(fourlane), [
    "FourlaneError",
    "InferenceSession",
    "LoraAdapter",
    "TRACE",
    "TRACE_EVENT_BEGIN",
    "TRACE_EVENT_END",
    "TRACE_FUNC_BEGIN",
    "TRACE_FUNC_END",
    "Tensor",
    "clearCache",
    "default",
    "env",
    "init",
    "initSync",
    "inspect",
    "load",
    "outline",
    "registerBackend",
  ]);
});

test("a model loads from every kind of source, with progress", async () => {
  const path = join(folder, "modèle #1.onnx");
  writeFileSync(path, bytes);
  const sources = [
    path,
    pathToFileURL(path),
    `${site}/model`,
    new URL(`${site}/compressed`),
    `data:;base64,${Buffer.from(bytes).toString("base64")}`,
    bytes,
    bytes.slice().buffer,
    Uint8Array.of(0, ...bytes, 0).subarray(1, -1),
    new Blob([bytes]),
    new Response(bytes),
  ];
  for (const source of sources) {
    const progress = [];
    assertWorks(await load(source, { threads: 4, onProgress: (event) => progress.push(event) }));
    assert.deepEqual(progress.at(-1), { loaded: bytes.length, total: bytes.length });
  }
});

test("a source that cannot be read is named, with the reason", async () => {
  const used = new Response(bytes);
  await used.arrayBuffer();
  await assert.rejects(load(`${site}/absent`), error("fetchFailed", /\/absent.*404/));
  await assert.rejects(load(`${site}/breaks`), error("fetchFailed", /\/breaks/));
  await assert.rejects(
    load(join(folder, "absent.onnx")),
    error("fetchFailed", /absent\.onnx.*ENOENT/),
  );
  await assert.rejects(load(used), error("fetchFailed"));
  await assert.rejects(load(`${site}/page`), error("badModel", /HTML page/));
  await assert.rejects(load(bytes.subarray(0, 20)), error("badModel", /cut short/));
  await assert.rejects(load(new Uint8Array(0)), error("badModel", /empty/));
  await assert.rejects(load(42), error("badModel", /42/));
  assertWorks(await load(bytes));
});

test("a signal stops a download", async () => {
  await assert.rejects(load(bytes, { signal: AbortSignal.abort() }), error("aborted"));
  const controller = new AbortController();
  const onProgress = ({ total }) => total === 1000 && controller.abort();
  await assert.rejects(
    load(`${site}/stalls`, { signal: controller.signal, onProgress }),
    error("aborted"),
  );
});

test("a download that fails or is aborted leaves no connection and no memory", async () => {
  const engine = await startEngine();
  const { heapBytes } = engine.info;
  const refusal = new Error("no more");
  for (let round = 0; round < 10; round++) {
    const closed = [];
    const watch = (request) => closed.push(once(request.socket, "close").catch(() => {}));
    server.on("request", watch);
    const controller = new AbortController();
    const { signal } = controller;
    const refuse = () => {
      throw refusal;
    };
    await assert.rejects(engine.load(`${site}/breaks`, { signal }), error("fetchFailed"));
    await assert.rejects(engine.load(`${site}/stalls`, { onProgress: refuse }), refusal);
    const stalled = await fetch(`${site}/stalls`);
    await assert.rejects(
      engine.load(stalled, { signal, onProgress: () => controller.abort() }),
      error("aborted"),
    );
    await assert.rejects(
      engine.load(`${site}/stalls`, { signal: AbortSignal.timeout(20) }),
      error("aborted", /time/i),
    );
    server.off("request", watch);
    await Promise.all(closed);
  }
  assert.equal(engine.info.heapBytes, heapBytes);
  assertWorks(await engine.load(`${site}/model`));
});

test("names with any bytes come back whole, and are escaped in messages", async () => {
  const name = "a\0\x1b[2J größe 🙂";
  const model = await load(
    writeOnnx({ inputs: { [name]: ["float32"] }, outputs: { [name]: ["float32"] }, nodes: [] }),
  );
  assert.equal(model.inputs[0].name, name);
  assert.throws(() => model.run({}), error("badInput", /"a\\x00\\x1b\[2J größe 🙂"/u));
  assert.doesNotMatch(model.describe().replaceAll("\n", ""), /\p{Cc}/u);
});

test("everything unsupported is listed at once", async () => {
  const nodes = [
    { op: "Frobnicate", inputs: ["x"], outputs: ["t"] },
    { op: "my.domain.Custom", inputs: ["t"], outputs: ["u"] },
    { op: "ai.fourlane.SeluGrad", inputs: ["u", "u"], outputs: ["y"] },
  ];
  const model = writeOnnx({ inputs: { x: ["complex64"] }, outputs: { y: ["float32"] }, nodes });
  await assert.rejects(
    load(model),
    error("unsupported", /complex64.*Frobnicate.*my\.domain\.Custom.*SeluGrad/),
  );
});

test("the build is chosen by what the host has, or by the caller", async () => {
  const hasRelaxed = Number.parseInt(process.versions.node, 10) > 20;
  const { info } = await init({ threads: "auto" });
  assert.equal(info.simd, hasRelaxed ? "relaxed" : "simd128");
  assert.equal((await init({ simd: "simd128" })).info.simd, "simd128");
  if (!hasRelaxed) await assert.rejects(init({ simd: "relaxed" }), error("initFailed", /relaxed/));
});

test("the wasm can be given in any form", async () => {
  for (const form of [wasm, new WebAssembly.Module(wasm), `${site}/wasm`]) {
    assertWorks(await (await init({ wasm: form })).load(bytes));
  }
  assertWorks(initSync({ wasm }).loadSync(bytes));
  assert.equal(initSync({ wasm: new WebAssembly.Module(wasm) }).info.simd, "simd128");
});

test("a failed start names its cause, and can be tried again", async () => {
  const emptyModule = wasm.subarray(0, 8);
  await assert.rejects(init({ wasm: `${site}/absent` }), error("initFailed", /\/absent.*404/));
  await assert.rejects(init({ wasm: `${site}/page` }), error("initFailed", /\/page/));
  await assert.rejects(init({ wasm: emptyModule }), error("initFailed"));
  await assert.rejects(init({ threads: -1 }), error("initFailed", /threads/));
  await assert.rejects(init({ simd: "avx" }), error("initFailed", /avx/));
  assert.throws(() => initSync(), error("initFailed", /wasm must be/));
  assertWorks((await startEngine()).loadSync(bytes));
});

test("disposing an engine ends its models and graphs, and no others", async () => {
  const [engine, other] = [await startEngine(), await startEngine()];
  const [model, graph, kept] = [engine.loadSync(bytes), engine.graph(), other.loadSync(bytes)];
  engine[Symbol.dispose]();
  engine.dispose();
  for (const use of [
    () => model.run({ x: 1 }),
    () => graph.input("x"),
    () => engine.loadSync(bytes),
    () => engine.ops.selu([1]),
  ]) {
    assert.throws(use, error("disposed"));
  }
  await assert.rejects(engine.load(bytes), error("disposed"));
  model[Symbol.dispose]();
  assertWorks(kept);
});
