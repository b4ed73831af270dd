// Which of the two engines a model gets, and what is downloaded for it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { initSync, inspect, load } from "fourlane";
import { dist } from "../../scripts/lib/dist.mjs";
import { error, startEngine, testedBuild } from "../support/engine.mjs";
import { externalTable } from "../support/external_model.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const modelOf = (type, ...nodes) =>
  writeOnnx({ inputs: { x: [type, [2, 2]] }, outputs: { y: [type] }, nodes });
const node = (op, input = "x", output = "y") => ({ op, inputs: [input], outputs: [output] });

const common = modelOf("float32", node("Neg"));
const rare = modelOf("float32", node("Det"));
const feeds = { x: { shape: [2, 2], data: Float32Array.of(1, 2, 3, 4) } };
const resultOf = async (model) => [...(await model.run(feeds)).y.data];

/** Imports from a copy of the package, which has started no engine, and lacks the files that match. */
function packageImporter(t, lacking) {
  const folder = temporaryFolder(t, { "package.json": '{ "type": "module" }' });
  cpSync(dist, folder, { recursive: true, filter: (path) => !lacking?.test(path) });
  return (script = "index.js") => import(pathToFileURL(join(folder, script)));
}
const fullFiles = /fourlane(-relaxed)?(-threads)?\.wasm$/;
const liteFiles = /fourlane-lite[\w-]*\.wasm$/;

/** Each way to load a model that starts with the lite engine. It gives the elements of `y`. */
const entries = {
  async load(open, bytes) {
    return resultOf(await (await open()).load(bytes, testedBuild));
  },
  async "the worker's load"(open, bytes) {
    const model = await (await open("worker.js")).load(bytes, testedBuild);
    return resultOf(model).finally(() => model.dispose());
  },
  async "InferenceSession.create"(open, bytes) {
    const { InferenceSession, Tensor } = await open();
    const session = await InferenceSession.create(bytes);
    return [...(await session.run({ x: new Tensor(feeds.x.data, [2, 2]) })).y.data];
  },
};

for (const [name, run] of Object.entries(entries)) {
  test(`${name} reads no file of the full engine for a common model`, async (t) => {
    const open = packageImporter(t, fullFiles);
    assert.deepEqual(await run(open, common), [-1, -2, -3, -4]);
    await assert.rejects(run(open, rare), error("initFailed"));
  });

  test(`${name} moves to the full engine for a rare operator`, async (t) => {
    assert.deepEqual(await run(packageImporter(t), rare), [-2]);
  });

  test(`${name} works on a site that has only the full engine's files`, async (t) => {
    assert.deepEqual(await run(packageImporter(t, liteFiles), common), [-1, -2, -3, -4]);
  });

  test(`${name} lists what the full engine lacks, and not what lite lacks`, async (t) => {
    const bytes = modelOf("float32", node("Det", "x", "a"), node("my.Op", "a"));
    const message = /^the model needs what Fourlane lacks: operator my\.Op$/;
    await assert.rejects(run(packageImporter(t), bytes), error("unsupported", message));
  });
}

test("a model on the lite engine goes on working after another has needed full", async (t) => {
  const fresh = await packageImporter(t)();
  const first = await fresh.load(common, testedBuild);
  const others = await Promise.all([rare, common].map((bytes) => fresh.load(bytes, testedBuild)));
  assert.deepEqual(await Promise.all([first, ...others].map(resultOf)), [
    [-1, -2, -3, -4],
    [-2],
    [-1, -2, -3, -4],
  ]);
});

test("once the full engine has started, lite is not downloaded", async (t) => {
  const fresh = await packageImporter(t)();
  (await fresh.init(testedBuild)).dispose();
  const compile = t.mock.method(WebAssembly, "compile");
  assert.deepEqual(await resultOf(await fresh.load(common, testedBuild)), [-1, -2, -3, -4]);
  assert.equal(compile.mock.callCount(), 0);
});

test("a load that fails leaves the shared engine running", async (t) => {
  const fresh = await packageImporter(t)();
  const instance = t.mock.method(WebAssembly, "Instance");
  await assert.rejects(fresh.load(Uint8Array.of(1, 2, 3), testedBuild), error("badModel"));
  assert.deepEqual(await resultOf(await fresh.load(common, testedBuild)), [-1, -2, -3, -4]);
  assert.equal(instance.mock.callCount(), 1);
});

test("sessions share an engine that was made from a response", async (t) => {
  const { env, InferenceSession } = await packageImporter(t)();
  env.fourlane.wasm = new Response(readFileSync(join(dist, "fourlane.wasm")));
  await assert.rejects(InferenceSession.create(Uint8Array.of(1, 2, 3)), error("badModel"));
  env.wasm.numThreads = 3;
  assert.deepEqual((await InferenceSession.create(rare)).outputNames, ["y"]);
});

test("moving to full downloads neither the model nor its weights again", async (t) => {
  // Lite finds that it lacks a float64 Softmax only after it has read the weights.
  const nodes = [
    { op: "Cast", inputs: ["w"], outputs: ["a"], attributes: { to: 11 } },
    node("Softmax", "a"),
  ];
  const graph = writeOnnx({ inputs: {}, outputs: { y: ["float64"] }, nodes });
  const files = {
    "/model.onnx": Buffer.concat([graph, Buffer.from(externalTable("w", [2], "weights"))]),
    "/weights": Buffer.from(Float32Array.of(3, 3).buffer),
  };
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    response.end(files[url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/model.onnx`;

  const progress = [];
  const onProgress = ({ loaded }) => progress.push(loaded);
  const model = await (await packageImporter(t)()).load(url, { ...testedBuild, onProgress });
  assert.deepEqual([...model.run({}).y.data], [0.5, 0.5]);
  assert.deepEqual(requests, Object.keys(files));
  assert.deepEqual(
    progress,
    progress.toSorted((a, b) => a - b),
  );
  assert.deepEqual((await inspect(url)).needsFull, ["Softmax"]);
});

test("an engine that is asked for by name is not swapped", async () => {
  const lacks = error("unsupported", /the lite engine lacks: operator Det$/);
  await assert.rejects(load(rare, { ...testedBuild, engine: "lite" }), lacks);
  assert.deepEqual(await resultOf(await load(rare, { ...testedBuild, engine: "full" })), [-2]);
  await assert.rejects(load(common, { engine: "small" }), error("initFailed", /"lite" or "full"/));
});

test("inspect foretells the engine where nothing needs a node that both lack", async () => {
  for (const [op, expected] of [
    ["com.example.Unknown", "lite"],
    ["Unknown", "full"],
  ]) {
    const bytes = modelOf("float32", { op, inputs: ["x"], outputs: ["unused"] }, node("Neg"));
    assert.equal((await inspect(bytes)).engine, expected);
    const onLite = load(bytes, { ...testedBuild, engine: "lite" });
    await (expected === "lite" ? onLite : assert.rejects(onLite, error("unsupported", /Unknown/)));
  }
});

test("the rare forms of lite's attention operators ask for the full engine", async () => {
  const inputs = { x: ["float32"], n: ["int32"], q: ["int8"] };
  const heads = { num_heads: 1 };
  const grouped = { ...heads, kv_num_heads: 1 };
  const quantized = { ...grouped, k_quant_type: "PER_TENSOR", v_quant_type: "PER_TENSOR" };
  // Each letter is an input, and a dot leaves one out.
  for (const [name, letters, attributes, isRare = true] of [
    ["Attention", "xx", { ...heads, do_rotary: 1 }],
    ["Attention", "xx..x.n", { ...heads, past_present_share_buffer: 1 }],
    ["Attention", "xx", { ...heads, past_present_share_buffer: 1 }, false],
    ["MultiHeadAttention", "x", heads],
    ["MultiHeadAttention", "xxx...xxn", heads],
    ["GroupQueryAttention", "xxxqqnn.....xx", quantized],
    [
      "GroupQueryAttention",
      "xxxxxnn",
      { ...grouped, sliding_window_cache: 1, local_window_size: 2 },
    ],
    [
      "GroupQueryAttention",
      "xxxxxnn",
      { ...grouped, sliding_window_cache: 0, k_quant_type: "NONE" },
      false,
    ],
  ]) {
    const op = `com.microsoft.${name}`;
    const names = [...letters].map((letter) => letter.replace(".", ""));
    const nodes = [{ op, inputs: names, outputs: ["y"], attributes }];
    const bytes = writeOnnx({ inputs, outputs: { y: ["float32"] }, nodes });
    assert.deepEqual((await inspect(bytes)).needsFull, isRare ? [op] : []);
    const onLite = load(bytes, { ...testedBuild, engine: "lite" });
    await (isRare ? assert.rejects(onLite, error("unsupported", /full engine/)) : onLite);
  }
});

test("so do the scores of GroupQueryAttention", async () => {
  const op = "com.microsoft.GroupQueryAttention";
  const attributes = { num_heads: 1, kv_num_heads: 1, qk_output: 1 };
  const bytes = writeOnnx({
    inputs: { x: ["float32"], last: ["int32"], total: ["int32"] },
    outputs: { scores: ["float32"] },
    nodes: [
      {
        op,
        inputs: ["x", "x", "x", "", "", "last", "total"],
        outputs: ["y", "", "", "scores"],
        attributes,
      },
    ],
  });
  assert.deepEqual((await inspect(bytes)).needsFull, [op]);
  const model = await load(bytes, testedBuild);
  const { scores } = model.run({ x: [[[2], [3]]], last: [1], total: 2 });
  assert.deepEqual([...scores.data], [4, 0, 6, 9]);
});

test("a wasm of the caller's is used as it is", async (t) => {
  const warn = t.mock.method(console, "warn");
  const [lite, full] = ["fourlane-lite.wasm", "fourlane.wasm"].map((file) =>
    readFileSync(new URL(import.meta.resolve(`fourlane/${file}`))),
  );
  await assert.rejects(load(rare, { wasm: lite }), error("unsupported", /lite/));
  assert.deepEqual(await resultOf(await load(rare, { wasm: full, engine: "lite" })), [-2]);
  assert.equal(warn.mock.callCount(), 0);
  assert.equal(initSync({ wasm: full }).info.engine, "full");
  const engine = initSync({ wasm: lite });
  assert.equal(engine.info.engine, "lite");
  assert.deepEqual(await resultOf(engine.loadSync(common)), [-1, -2, -3, -4]);
});

test("init gives the full engine, and a lite one says what it cannot do", async () => {
  const [full, lite] = [await startEngine(), await startEngine({ engine: "lite" })];
  assert.deepEqual([full.info.engine, lite.info.engine], ["full", "lite"]);
  assert.equal(lite.info.threads, testedBuild.threads);
  const needsFull = error("unsupported", /need the full one/);
  assert.throws(() => lite.graph(), needsFull);
  assert.throws(() => lite.ops.softmax([1, 2]), needsFull);
  assert.deepEqual(await resultOf(lite.loadSync(common)), [-1, -2, -3, -4]);
  for (const engine of [full, lite]) engine.dispose();
});

test("a seed gives the same noise on both engines", async () => {
  const bytes = modelOf("float32", {
    ...node("RandomNormalLike"),
    attributes: { seed: { float: 1.5 } },
  });
  const noiseOn = async (engine) => resultOf(await load(bytes, { ...testedBuild, engine }));
  const noise = await noiseOn("lite");
  assert.equal(new Set(noise).size, 4);
  assert.deepEqual(noise, await noiseOn("full"));
});

test("inspect names the engine, and the operators that need the full one", async () => {
  const verdictOn = async (bytes) => {
    const { engine, needsFull } = await inspect(bytes);
    return [engine, needsFull];
  };
  assert.deepEqual(await verdictOn(common), ["lite", []]);
  assert.deepEqual(await verdictOn(rare), ["full", ["Det"]]);
  assert.deepEqual(await verdictOn(modelOf("float32", node("Softmax"))), ["lite", []]);
  assert.deepEqual(await verdictOn(modelOf("float64", node("Softmax"))), ["full", ["Softmax"]]);
});
