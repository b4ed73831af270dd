// Sessions under env.wasm.proxy, in Node. tests/package/proxy.test.mjs has what needs a page.
import assert from "node:assert/strict";
import { once } from "node:events";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { env, InferenceSession, Tensor } from "fourlane";
import { dist, wasmFiles } from "../../scripts/lib/dist.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { externalTable } from "../support/external_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

Object.assign(env.wasm, { proxy: true, numThreads: Number(process.env.FOURLANE_THREADS ?? 1) });

const folder = await mkdtemp(join(tmpdir(), "fourlane proxy "));
after(() => rm(folder, { recursive: true }));

const oneNode = (op, kind) =>
  writeOnnx({
    opset: 21,
    inputs: { x: kind },
    outputs: { y: kind },
    nodes: [{ op, inputs: ["x"], outputs: ["y"] }],
  });
const negating = oneNode("Neg", ["float32", ["n"]]);
const feedOf = (...values) => ({ x: new Tensor("float32", values) });
const answerOf = async (session, ...values) => [...(await session.run(feedOf(...values))).y.data];

/** Releases the session after `use`. */
async function withSession(args, use) {
  const session = await InferenceSession.create(...args);
  try {
    return await use(session);
  } finally {
    await session.release();
  }
}

test("sessions share one worker, which ends with the last of them", async (t) => {
  const workers = [];
  const onWorker = (worker) => workers.push(worker);
  process.on("worker", onWorker);
  t.after(() => process.off("worker", onWorker));
  const [first, second] = await Promise.all([0, 1].map(() => InferenceSession.create(negating)));
  await assert.rejects(InferenceSession.create(Uint8Array.of(1, 2, 3)), { code: "badModel" });
  await first.release();
  assert.deepEqual(await answerOf(second, 1), [-1]);
  assert.equal(workers.length, 1);
  await Promise.all([once(workers[0], "exit"), second.release()]);
  assert.deepEqual(await withSession([negating], (third) => answerOf(third, 2)), [-2]);
  assert.equal(workers.length, 2);
});

test("when the worker fails, its runs reject, and a new session gets another", async () => {
  const [[worker], session] = await Promise.all([
    once(process, "worker"),
    InferenceSession.create(negating),
  ]);
  // The first run is left waiting for its reply, and the second for its turn.
  worker.postMessage = () => setImmediate(() => worker.emit("error", new Error("crashed")));
  const failure = { code: "initFailed", message: /create the session again: crashed/ };
  await Promise.all([1, 2].map((value) => assert.rejects(answerOf(session, value), failure)));
  assert.deepEqual(await withSession([negating], (next) => answerOf(next, 3)), [-3]);
  await session.release();
});

test("a run rejects when other code has ended the worker", async () => {
  const [[worker], session] = await Promise.all([
    once(process, "worker"),
    InferenceSession.create(negating),
  ]);
  worker.postMessage = () => worker.terminate();
  await assert.rejects(answerOf(session, 1), { code: "initFailed", message: /has ended/ });
  assert.deepEqual(await withSession([negating], (next) => answerOf(next, 3)), [-3]);
  await session.release();
});

test("overlapping runs take their feeds as they were, and end before a release", async () => {
  const session = await InferenceSession.create(negating);
  const { x } = feedOf(0);
  const runs = [1, 2, 3].map((value) => {
    x.data[0] = value;
    return session.run({ x });
  });
  const released = [session.release(), session.release()];
  await assert.rejects(session.run({ x }), { code: "disposed" });
  assert.deepEqual(
    (await Promise.all(runs)).map(({ y }) => y.data[0]),
    [-1, -2, -3],
  );
  assert.deepEqual([...x.data], [3]);
  await Promise.all(released);
});

test("a model's weights come from every kind of source, which stays whole", async (t) => {
  const count = 2 ** 19 + 1;
  const weights = Float32Array.from({ length: count }, (_, i) => i);
  const adding = writeOnnx({
    inputs: { x: ["float32", ["n"]] },
    outputs: { y: ["float32"] },
    nodes: [{ op: "Add", inputs: ["x", "w"], outputs: ["y"] }],
  });
  const model = Uint8Array.of(...adding, ...externalTable("w", [count], "w.bin"));
  await writeFile(join(folder, "model.onnx"), model);
  await writeFile(join(folder, "w.bin"), weights);
  const server = await serve({ folder });
  t.after(() => server.close());
  const given = (data) => ({ externalData: [{ path: "./w.bin", data }] });
  const padded = Uint8Array.of(9, ...model).buffer;
  for (const args of [
    [relative(".", join(folder, "model.onnx"))],
    [new URL("model.onnx", server.url)],
    [await fetch(`${server.url}/model.onnx`)],
    [model, given(weights)],
    [padded, 1, model.length, given(weights.buffer)],
    [new Blob([model]), given(new Response(weights))],
  ]) {
    const { y } = await withSession(args, (session) => session.run(feedOf(0)));
    assert.deepEqual(y.data, weights);
  }
  assert.deepEqual([weights.length, padded.byteLength], [count, model.length + 1]);
  for (const [args, code, message] of [
    [[model], "badModel", /"w.bin"/],
    [[Promise.resolve(model)], "badModel", /is a Promise/],
    [[await fetch(`${server.url}/none`)], "fetchFailed", /404/],
    [[`${server.url}/none`], "fetchFailed", /404/],
  ])
    await assert.rejects(InferenceSession.create(...args), {
      name: "FourlaneError",
      code,
      message,
    });
});

test("the caller's fetch gets the model and its weights", async (t) => {
  const adding = writeOnnx({
    inputs: { x: ["float32", ["n"]] },
    outputs: { y: ["float32"] },
    nodes: [{ op: "Add", inputs: ["x", "w"], outputs: ["y"] }],
  });
  const server = await serve({ folder });
  t.after(() => server.close());
  const at = (path) => `${server.url}/mocked/${path}`;
  const files = {
    [at("./model.onnx?key")]: Uint8Array.of(...adding, ...externalTable("w", [1], "w.bin")),
    [at("w.bin")]: Float32Array.of(10),
    [at("./other.bin")]: Float32Array.of(20),
  };
  t.mock.method(globalThis, "fetch", async (url) => {
    if (url === at("locked")) throw new TypeError("no token");
    return new Response(files[url], { status: url in files ? 200 : 403 });
  });
  const answer = (...args) => withSession(args, (session) => answerOf(session, 1));
  const externalData = [{ path: "./w.bin", data: at("./other.bin") }];
  assert.deepEqual(await answer(at("./model.onnx?key")), [11]);
  assert.deepEqual(await answer(at("./model.onnx?key"), { externalData }), [21]);
  await assert.rejects(answer(at("none")), { code: "fetchFailed", message: /none.*status 403/ });
  await assert.rejects(answer(at("locked")), { code: "fetchFailed", message: /locked.*no token/ });
});

test("a session gives what it gives on the caller's thread, errors included", async (t) => {
  // This keeps the worker from case to case.
  const kept = await InferenceSession.create(negating);
  t.after(() => {
    env.wasm.proxy = true;
    return kept.release();
  });
  const { x } = feedOf(1, 2);
  const disposed = feedOf(1).x;
  disposed.dispose();
  const reactive = { type: "float32", data: x.data, dims: new Proxy([2], {}) };
  const copying = (...kind) => oneNode("Identity", kind);
  const mapping = writeOnnx({
    inputs: { x: ["float32", [1, 2]] },
    outputs: { y: ["float32", undefined, "sequence", { keys: "int64" }] },
    nodes: [
      {
        op: "ai.onnx.ml.ZipMap",
        inputs: ["x"],
        outputs: ["y"],
        attributes: { classlabels_int64s: [3, 4] },
      },
    ],
  });
  for (const [args, expected, runOf] of [
    [[negating], "fulfilled", () => [{ x: reactive, unused: x }, ["y"]]],
    [[negating], "fulfilled", () => [{ x }, { y: feedOf(0, 0).x }]],
    [[negating], "fulfilled", () => [feedOf()]],
    [[negating], "rejected", () => [{ x }, { y: feedOf(0).x }]],
    [[negating], "rejected", () => [{ x }, ["z"]]],
    [[negating], "rejected", () => [{}]],
    [[negating], "rejected", () => [{ x: disposed }]],
    [[negating], "rejected", () => [{ x: new Tensor("int32", [1]) }]],
    [[negating, { freeDimensionOverrides: { n: 3 } }], "rejected", () => [{ x }]],
    [[copying("string", ["n"])], "fulfilled", () => [{ x: new Tensor(["猫", ""]) }]],
    [
      [copying("float16", [1])],
      "fulfilled",
      () => [{ x: new Tensor("float16", Uint16Array.of(9)) }],
    ],
    [
      [copying("uint4", [1])],
      "fulfilled",
      () => [{ x: new Tensor("uint4", Uint8Array.of(7), [1]) }],
    ],
    [[copying("float32", undefined, "sequence")], "fulfilled", () => [{ x: [x, x] }]],
    [[copying("float32", undefined, "optional")], "fulfilled", () => [{ x: null }]],
    [[mapping], "fulfilled", () => [{ x: x.reshape([1, 2]) }]],
  ]) {
    const outcomes = [];
    for (const proxy of [true, false]) {
      env.wasm.proxy = proxy;
      await withSession(args, async (session) => {
        const [{ status, value, reason }] = await Promise.allSettled([session.run(...runOf())]);
        assert.equal(status, expected, `${runOf}: ${reason}`);
        const { inputMetadata, outputMetadata, device } = session;
        outcomes.push([inputMetadata, outputMetadata, device, value, reason?.code, `${reason}`]);
      });
    }
    assert.deepEqual(outcomes[0], outcomes[1], `${runOf}`);
  }
});

test("the worker takes env.fourlane", async (t) => {
  t.after(() => Object.assign(env.fourlane, { wasm: undefined, engine: undefined }));
  const path = join(dist, wasmFiles[process.env.FOURLANE_SIMD ?? "simd128"]);
  const bytes = await readFile(path);
  const response = new Response(bytes);
  for (const wasm of [
    pathToFileURL(path),
    await WebAssembly.compile(bytes),
    bytes,
    response,
    response,
  ]) {
    env.fourlane.wasm = wasm;
    assert.deepEqual(await withSession([negating], (session) => answerOf(session, 1)), [-1]);
  }
  env.fourlane.wasm = Uint8Array.of(1);
  await assert.rejects(InferenceSession.create(negating), { code: "initFailed" });
  Object.assign(env.fourlane, { wasm: undefined, engine: "lite" });
  await assert.rejects(InferenceSession.create(oneNode("Det", ["float32"])), {
    code: "unsupported",
  });
});

test("a process waits for a run, and not for a session that is left open", async () => {
  const program = `import { env, InferenceSession, Tensor } from "fourlane";
    env.wasm.proxy = true;
    InferenceSession.create(Uint8Array.of(${negating}))
      .then((session) => session.run({ x: new Tensor("float32", [4]) }))
      .then(({ y }) => console.log(String(y.data)));`;
  const printed = await capture([process.execPath, "--input-type=module", "-e", program]);
  assert.equal(printed.trim(), "-4");
});

for (const missing of ["proxy.js", "proxy_host.js"]) {
  test(`without ${missing}, sessions run on the caller's thread, and the first warns`, async (t) => {
    const copy = join(folder, `without ${missing}`);
    await cp(dist, copy, { recursive: true, filter: (path) => !path.endsWith(missing) });
    await writeFile(join(copy, "package.json"), '{ "type": "module" }');
    const ort = await import(pathToFileURL(join(copy, "index.js")));
    Object.assign(ort.env.wasm, { proxy: true, numThreads: 1 });
    const warn = t.mock.method(console, "warn", () => {});
    for (const source of [new Response(negating), negating])
      assert.deepEqual(await answerOf(await ort.InferenceSession.create(source), 1), [-1]);
    assert.equal(warn.mock.callCount(), 1);
    assert.match(warn.mock.calls[0].arguments[0], /env\.wasm\.proxy.*could not start/);
  });
}
