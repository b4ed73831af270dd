import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "fourlane";
import { error } from "../support/engine.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

test("a model is described, with the nodes of its subgraphs", async () => {
  assert.deepEqual(await inspect(loopModel), {
    bytes: loopModel.length,
    opset: 17,
    inputs: [{ name: "iterations", type: "int64", shape: [] }],
    outputs: [{ name: "count", type: "float32", shape: null }],
    externalData: [],
    operators: ["Add", "Loop"].map((name) => ({ name, count: 1, isSupported: true })),
    engine: "lite",
    needsFull: [],
    error: null,
  });
});

test("so is one that cannot load, but not a file of another kind", async () => {
  const found = await inspect(
    writeOnnx({
      inputs: { x: ["string", ["n"]], w: ["int8", []] },
      outputs: { y: ["float32"] },
      constants: { w: { type: "int8", shape: [], data: Int8Array.of(1) } },
      nodes: [
        { op: "Neg", inputs: ["w"], outputs: ["a"] },
        { op: "my.Op", inputs: ["x", "a"], outputs: ["b"] },
        { op: "my.Op", inputs: ["b"], outputs: ["y"] },
      ],
    }),
  );
  assert.deepEqual(found.inputs, [{ name: "x", type: "string", shape: ["n"] }]);
  assert.deepEqual(found.operators, [
    { name: "my.Op", count: 2, isSupported: false },
    { name: "Neg", count: 1, isSupported: true },
  ]);
  assert.equal(found.engine, null);
  error("unsupported", /string.*my\.Op/)(found.error);
  await assert.rejects(inspect(Buffer.from("<html>")), error("badModel", /HTML/));
});
