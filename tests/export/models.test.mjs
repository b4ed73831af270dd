// Puts real models through a graph and toOnnx. They have branches, and int8 weights.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { modelPath } from "../../scripts/lib/models.mjs";
import { noise, sentences } from "../models/inputs.mjs";
import { startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { checkRewritten, checkRewrittenQuantized } from "./trained.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const read = async (name) => readFileSync(await modelPath(name));

const voice = {
  input: noise(1, 512),
  state: noise(2, 1, 128),
  sr: { type: "int64", shape: [], data: BigInt64Array.of(16000n) },
};

for (const [name, feeds] of [
  ["silero_vad", voice],
  ["minilm_pytorch", sentences(5, 9)],
  ["mobilenet_v2", { input: noise(1, 3, 224, 224) }],
]) {
  test(`${name} gives the same after toOnnx`, async (t) => {
    await checkRewritten(t, engine, await read(name), feeds);
  });
}

test("minilm_int8 gives the same after toOnnx", async (t) => {
  const [bytes, floatBytes] = [await read("minilm_int8"), await read("minilm")];
  await checkRewrittenQuantized(t, engine, bytes, floatBytes, sentences(7));
});

test("a branch is written without the engine's own checks", () => {
  const inputs = ["x", "list", "list"];
  const branch = {
    outputs: { inner: ["float32"] },
    nodes: [{ op: "InstanceNormalization", inputs, outputs: ["inner"] }],
  };
  const attributes = { then_branch: branch, else_branch: branch };
  const file = writeOnnx({
    inputs: { x: ["float32", [1, 2, 3]], which: ["bool", []] },
    outputs: { y: ["float32", [1, 2, 3]] },
    constants: { list: noise(2) },
    nodes: [{ op: "If", inputs: ["which"], outputs: ["y"], attributes }],
  });
  const g = engine.graph(file);
  const feeds = { x: noise(1, 2, 3), which: true };
  const written = engine.loadSync(g.toOnnx({ y: g.value("y") }));
  assert.deepEqual(written.run(feeds), engine.loadSync(file).run(feeds));
});
