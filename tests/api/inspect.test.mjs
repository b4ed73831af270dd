import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect, load, outline } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { error, startEngine, testedBuild } from "../support/engine.mjs";
import { externalTable } from "../support/external_model.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

test("a model is described, with the nodes of its subgraphs", async () => {
  assert.deepEqual(await inspect(loopModel), {
    bytes: loopModel.length,
    opset: 17,
    inputs: [{ name: "iterations", type: "int64", shape: [] }],
    outputs: [{ name: "count", type: "float32", shape: null }],
    metadata: {},
    externalData: [],
    operators: ["Add", "Loop"].map((name) => ({ name, count: 1, isSupported: true })),
    engine: "lite",
    needsFull: [],
    error: null,
  });
});

test("an outline needs no weights, and refuses a file of another kind", async () => {
  const model = Uint8Array.from([...loopModel, ...externalTable("table", [2], "absent.bin")]);
  const { bytes, engine, needsFull, error: _, ...declared } = await inspect(loopModel);
  assert.deepEqual(await outline(model), { ...declared, externalData: ["absent.bin"] });
  await assert.rejects(outline(new TextEncoder().encode("<html>")), { code: "badModel" });
});

test("a model that cannot load is described too, but not a file of another kind", async () => {
  const found = await inspect(
    writeOnnx({
      inputs: { x: ["complex64", ["n"]], w: ["int8", []] },
      outputs: { y: ["float32"] },
      constants: { w: { type: "int8", shape: [], data: Int8Array.of(1) } },
      nodes: [
        { op: "Neg", inputs: ["w"], outputs: ["a"] },
        { op: "my.Op", inputs: ["x", "a"], outputs: ["b"] },
        { op: "my.Op", inputs: ["b"], outputs: ["y"] },
      ],
    }),
  );
  assert.deepEqual(found.inputs, [{ name: "x", type: "complex64", shape: ["n"] }]);
  assert.deepEqual(found.operators, [
    { name: "my.Op", count: 2, isSupported: false },
    { name: "Neg", count: 1, isSupported: true },
  ]);
  assert.equal(found.engine, null);
  error("unsupported", /complex64.*my\.Op/)(found.error);
  await assert.rejects(inspect(Buffer.from("<html>")), error("badModel", /HTML/));
});

test("metadata comes through every way of opening a file, and through an export", async () => {
  const metadata = Object.fromEntries([
    ["names", "{0: 'Straße', 1: '猫 🐈'}"],
    ["__proto__", "a key like any other"],
    ["empty", ""],
    ["long", "x".repeat(100_000)],
  ]);
  const bytes = writeOnnx({
    inputs: { x: ["float32", [1]] },
    outputs: { y: ["float32"] },
    nodes: [{ op: "Neg", inputs: ["x"], outputs: ["y"] }],
    metadata,
  });
  assert.deepEqual((await inspect(bytes)).metadata, metadata);
  const engine = await startEngine();
  const graph = engine.graph(bytes);
  const outputs = { y: graph.value("y") };
  const models = [
    await load(bytes, { ...testedBuild, engine: "lite" }),
    await load(bytes, { ...testedBuild, device: "auto" }),
    await loadInWorker(bytes, testedBuild),
    graph.build(outputs),
    engine.loadSync(graph.toOnnx(outputs)),
  ];
  for (const model of models) {
    assert.deepEqual(model.metadata, metadata);
    model.dispose();
  }
  engine.dispose();
});
