// The names that stand in for onnxruntime's, held to onnxruntime-web itself where it can tell.
import assert from "node:assert/strict";
import { test } from "node:test";
import ours, { env, InferenceSession, LoraAdapter, load, Tensor } from "fourlane";
import * as peer from "onnxruntime-web";
import { configureOnnxRuntimeWeb } from "../models/adapters.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

configureOnnxRuntimeWeb(peer, 1);
env.wasm.numThreads = Number(process.env.FOURLANE_THREADS ?? 1);

const bytes = writeOnnx({
  inputs: { x: ["float32", ["batch", 2]], n: ["int64", []] },
  outputs: { y: ["float32", ["batch", 2]], half: ["float16", ["batch", 2]], m: ["int64", []] },
  nodes: [
    { op: "Neg", inputs: ["x"], outputs: ["y"] },
    { op: "Cast", inputs: ["x"], outputs: ["half"], attributes: { to: 10 } },
    { op: "Neg", inputs: ["n"], outputs: ["m"] },
  ],
});

const shown = ({ type, dims, size, location, data }) => [
  type,
  dims,
  size,
  location,
  data.constructor,
  [...data],
];
const allShown = (results) =>
  Object.entries(results).map(([name, tensor]) => [name, shown(tensor)]);
const feedsOf = ({ Tensor }, rows = 1) => ({
  x: new Tensor("float32", [1.5, -2, 3, 4].slice(0, 2 * rows), [rows, 2]),
  n: new Tensor("int64", [7], []),
});

/** Both must give the same, or both throw. */
async function agree(use, expected = "an answer") {
  const outcomeIn = async (ort) => use(ort);
  const [found, wanted] = await Promise.allSettled([ours, peer].map(outcomeIn));
  assert.equal(
    wanted.status === "rejected" ? "an error" : "an answer",
    expected,
    `${use}: ${wanted.reason}`,
  );
  if (found.reason) assert.equal(found.reason.name, "FourlaneError", found.reason.stack);
  assert.deepEqual(
    [found.status, found.value],
    [wanted.status, wanted.value],
    `${use}: ${found.reason}`,
  );
}

test("a tensor is made from the same arguments", async () => {
  for (const args of [
    ["float32", Float32Array.of(1, 2), [2, 1]],
    ["int64", [1, 2n]],
    ["bool", [true, false]],
    ["uint8", Uint8ClampedArray.of(3)],
    ["float16", Uint16Array.of(0x3c00), []],
    ["float32", [], [0, 3]],
    ["string", ["a"]],
    [Int32Array.of(1, 2), [1, 2]],
    [[true]],
  ]) {
    await agree(({ Tensor }) => shown(new Tensor(...args)));
  }
  for (const args of [
    ["float32", Int32Array.of(1)],
    ["float32", [1], [2]],
    ["int64", [0.5]],
    ["real", [1]],
    [[1]],
    ["int8", [1], [-1]],
  ]) {
    await agree(({ Tensor }) => new Tensor(...args), "an error");
  }
});

test("a tensor reshapes, gives its data, and is disposed", async () => {
  await agree(async (ort) => {
    const x = new Proxy(feedsOf(ort).x, {});
    const before = [shown(x.reshape([2])), await x.getData()];
    x.dims = [2, 1];
    x.dispose();
    assert.throws(() => x.data);
    return [before, x.dims, x.location];
  });
});

test("a shallow copy of a tensor has its data, for as long as the tensor has", async () => {
  const download = async () => Float32Array.of(1);
  const [x, onGpu] = [feedsOf(ours).x, Tensor.fromGpuBuffer({}, { dims: [1], download })];
  assert.equal({ ...x }.data, x.data);
  assert.equal({ ...onGpu }.data, undefined);
  assert.equal(await onGpu.getData(true), { ...onGpu }.data);
  const revived = Object.assign(Object.create(Tensor.prototype), structuredClone(x));
  assert.deepEqual(shown(revived), shown(x));
  x.cpuData = Float32Array.of(3, 4);
  assert.deepEqual([...{ ...x }.data], [3, 4]);
  x.dispose();
  assert.deepEqual([{ ...x }.data, x.location], [undefined, "none"]);
});

test("a tensor's JSON has its elements once", () => {
  assert.deepEqual(JSON.parse(JSON.stringify(new Tensor("int8", [7]))), {
    type: "int8",
    dims: [1],
    size: 1,
    cpuData: { 0: 7 },
  });
});

test("a run takes the preallocated output of one that was not awaited", async () => {
  const session = await InferenceSession.create(bytes);
  const [x, y] = [
    [1, 2],
    [0, 0],
  ].map((data) => new Tensor("float32", data, [1, 2]));
  const n = new Tensor("int64", [1], []);
  const [, second] = await Promise.all([session.run({ x, n }, { y }), session.run({ x: y, n })]);
  assert.deepEqual([...second.y.data], [1, 2]);
  await session.release();
});

test("what Fourlane lacks of onnxruntime says so", async () => {
  const { x } = feedsOf(ours);
  for (const use of [
    () => LoraAdapter.create(bytes),
    () => Tensor.fromTexture({}, { width: 1, height: 1 }),
    () => Tensor.fromMLTensor({}, { dims: [1] }),
    () => x.texture,
    () => x.mlTensor,
  ])
    await assert.rejects(async () => use(), { code: "unsupported" });
  assert.equal(Tensor.fromPinnedBuffer("float32", x.data, [2]).data, x.data);
});

test("a session has the same names, metadata and results", async () => {
  await agree(async (ort) => {
    const session = new Proxy(
      await ort.InferenceSession.create(bytes, { executionProviders: ["wasm"], unheardOf: 1 }),
      {},
    );
    session.config = {};
    const { inputNames, outputNames, inputMetadata, outputMetadata } = session;
    const results = [];
    for (const rest of [[], [["m", "y"]], [{ y: null }], [{ logSeverityLevel: 3 }], [["half"], {}]])
      results.push(allShown(await session.run(feedsOf(ort, 2), ...rest)).sort());
    results.push(allShown(await session.run(feedsOf(ort, 0))));
    await session.handler.dispose();
    return [inputNames, outputNames, inputMetadata, outputMetadata, results];
  });
});

test("a tensor among the fetches is filled", async () => {
  const y = new Tensor("float32", [0, 0], [1, 2]);
  const results = await (await InferenceSession.create(bytes)).run(feedsOf(ours), { y });
  assert.equal(results.y, y);
  assert.deepEqual([...y.data], [-1.5, 2]);
});

test("a session refuses the same runs", async () => {
  for (const use of [
    (session, { x }) => session.run({ x }),
    (session, { x }) => session.run(x),
    (session, { x }) => session.run({ x, n: x }),
    (session, feeds) => session.run(feeds, ["z"]),
    (session, feeds) => session.run(feeds, []),
    (session, feeds) => session.run(feeds, { y: feeds.n }),
    (session, feeds) => session.run(feeds, { terminate: true }),
    (session, feeds) => session.release().then(() => session.run(feeds)),
  ]) {
    await agree(
      async (ort) =>
        use(await ort.InferenceSession.create(bytes, { logSeverityLevel: 4 }), feedsOf(ort)),
      "an error",
    );
  }
});

test("a model may be a part of a buffer, and have its free sizes fixed", async () => {
  const padded = Uint8Array.of(9, 9, ...bytes, 9).buffer;
  const create = (ort) =>
    ort.InferenceSession.create(padded, 2, bytes.length, {
      freeDimensionOverrides: { batch: 2 },
      logSeverityLevel: 4,
    });
  await agree(async (ort) => [
    (await create(ort)).inputMetadata,
    allShown(await (await create(ort)).run(feedsOf(ort, 2))),
  ]);
  await agree(async (ort) => (await create(ort)).run(feedsOf(ort, 1)), "an error");
  await agree(
    (ort) => ort.InferenceSession.create(bytes, { freeDimensionOverrides: { batch: -1 } }),
    "an error",
  );
  await agree((ort) => ort.InferenceSession.create(padded, 9999), "an error");
});

test("tensors cross between onnxruntime, copies of the package, and its own API", async () => {
  const copy = await import(new URL("../../dist/onnxruntime.js?copy", import.meta.url));
  const session = await InferenceSession.create(bytes);
  const feeds = { x: feedsOf(peer).x, n: new copy.Tensor("int64", [7]), unused: feedsOf(ours).x };
  const { y, m } = await session.run(feeds);
  assert.deepEqual(
    [y instanceof Tensor, y instanceof copy.Tensor, feeds.x instanceof Tensor],
    [true, true, false],
  );
  assert.deepEqual(m.data, BigInt64Array.of(-7n));
  assert.deepEqual((await load(bytes)).run({ x: y, n: m }).y.data, feeds.x.data);
  assert.equal(env.versions.web, undefined);
});

test("without a GPU, a session that asks for one runs on the CPU, and warns once", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  assert.equal((await InferenceSession.create(bytes)).device, "cpu");
  assert.equal(warn.mock.callCount(), 0);
  for (const provider of ["webgpu", { name: "webgpu" }]) {
    const options = { executionProviders: [provider], preferredOutputLocation: "gpu-buffer" };
    const session = await InferenceSession.create(bytes, options);
    const { y } = await session.run(feedsOf(ours));
    assert.deepEqual([session.device, y.location, [...y.data]], ["cpu", "cpu", [-1.5, 2]]);
  }
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0].arguments[0], /WebGPU.*CPU/);
  assert.equal(env.webgpu.device, undefined);
});

test("a tensor of a GPU buffer downloads once, and is released once", async () => {
  // A tensor never looks into its buffer.
  const buffer = {};
  for (const releases of [false, true]) {
    await agree(async ({ Tensor }) => {
      const calls = [];
      const x = Tensor.fromGpuBuffer(buffer, {
        dataType: "int32",
        dims: [1, 2],
        download: async () => calls.push("download") && Int32Array.of(1, 2),
        dispose: () => calls.push("dispose"),
      });
      const before = [x.type, x.dims, x.size, x.location, x.gpuBuffer === buffer];
      const after = [await x.getData(releases), await x.getData(), shown(x), [...calls]];
      x.dispose();
      x.dispose();
      return [before, after, calls, x.location];
    });
  }
  const bare = ({ Tensor }, dims = [1]) =>
    Tensor.fromGpuBuffer(buffer, { dataType: "float32", dims });
  for (const use of [
    (ort) => bare(ort).data,
    (ort) => bare(ort).getData(),
    (ort) => bare(ort, [-1]),
    (ort) => feedsOf(ort).x.gpuBuffer,
    ({ Tensor }) => Tensor.fromGpuBuffer(buffer, { dataType: "string", dims: [1] }),
  ])
    await agree(use, "an error");
});

test("a tensor that is disposed while it downloads stays disposed", async () => {
  const x = Tensor.fromGpuBuffer({}, { dims: [1], download: async () => Float32Array.of(1) });
  const data = x.getData();
  x.dispose();
  await assert.rejects(data, { code: "disposed" });
  assert.equal(x.location, "none");
});

test("strings go in and come out, into the caller's tensor too", async () => {
  const joining = writeOnnx({
    opset: 20,
    inputs: { x: ["string", ["n"]] },
    outputs: { y: ["string", ["n"]] },
    nodes: [{ op: "StringConcat", inputs: ["x", "x"], outputs: ["y"] }],
  });
  await agree(async ({ InferenceSession, Tensor }) => {
    const session = await InferenceSession.create(joining);
    const results = await session.run({ x: new Tensor("string", ["é猫🐈", ""], [2]) });
    return [session.inputMetadata, allShown(results)];
  });
  const y = new Tensor("string", [""]);
  await (await InferenceSession.create(joining)).run({ x: new Tensor(["a"]) }, { y });
  assert.deepEqual(y.data, ["aa"]);
});

test("integers of 4 bits are packed two to a byte", async () => {
  for (const [type, to] of Object.entries({ int4: 22, uint4: 21 })) {
    const casting = writeOnnx({
      opset: 21,
      inputs: { x: [type, ["n"]] },
      outputs: { wide: ["float32", ["n"]], again: [type, ["n"]] },
      nodes: [
        { op: "Cast", inputs: ["x"], outputs: ["wide"], attributes: { to: 1 } },
        { op: "Cast", inputs: ["wide"], outputs: ["again"], attributes: { to } },
      ],
    });
    for (const [packed, size] of [
      [[0x0f], 1],
      [[0x87, 0x09], 3],
      [[0xf1, 0x28], 4],
    ]) {
      const x = (ort) => new ort.Tensor(type, Uint8Array.from(packed), [size]);
      await agree(async (ort) => {
        const session = await ort.InferenceSession.create(casting);
        return [shown(x(ort)), allShown(await session.run({ x: x(ort) }, ["wide"]))];
      });
      const { again } = await (await InferenceSession.create(casting)).run({ x: x(ours) });
      assert.deepEqual(shown(again), shown(x(ours)));
    }
    await agree(({ Tensor }) => new Tensor(type, [1, 2], [4]), "an error");
    await agree(({ Tensor }) => new Tensor(type, Uint8Array.of(1), [3]), "an error");
  }
});

test("sequences, maps and optionals are arrays, Maps and null, or can be left unfetched", async () => {
  const classifier = writeOnnx({
    inputs: { x: ["float32", ["n", 2]] },
    outputs: {
      y: ["float32", ["n", 2]],
      scores: ["float32", undefined, "sequence", { keys: "string" }],
    },
    nodes: [
      { op: "Neg", inputs: ["x"], outputs: ["y"] },
      {
        op: "ai.onnx.ml.ZipMap",
        inputs: ["x"],
        outputs: ["scores"],
        attributes: { classlabels_strings: ["no", "yes"] },
      },
    ],
  });
  const feedsFor = ({ Tensor }) => ({ x: new Tensor("float32", [0.25, 0.75], [1, 2]) });
  await agree(async (ort) => {
    const session = await ort.InferenceSession.create(classifier);
    const kinds = session.outputMetadata.map(({ isTensor }) => isTensor);
    return [kinds, allShown(await session.run(feedsFor(ort), ["y"]))];
  });
  const session = await InferenceSession.create(classifier);
  const { scores } = await session.run(feedsFor(ours));
  assert.deepEqual(scores, [new Map(Object.entries({ no: 0.25, yes: 0.75 }))]);
  await assert.rejects(session.run(feedsFor(ours), { scores: feedsFor(ours).x }), /is no tensor/);

  const kind = ["int32", undefined, "optional", "sequence"];
  const nodes = [{ op: "Identity", inputs: ["x"], outputs: ["y"] }];
  const same = await InferenceSession.create(
    writeOnnx({ inputs: { x: kind }, outputs: { y: kind }, nodes }),
  );
  const x = [new Tensor("int32", [1, 2], [2, 1]), new Tensor("int32", [])];
  assert.deepEqual((await same.run({ x })).y, x);
  assert.equal((await same.run({ x: null })).y, null);
});
