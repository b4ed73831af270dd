import assert from "node:assert/strict";
import { test } from "node:test";
import { noise } from "../models/inputs.mjs";
import { error, startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();
const model = engine.loadSync(
  writeOnnx({
    inputs: { x: ["float32", ["n", 64]] },
    outputs: { y: ["float32"], p: ["float32"] },
    constants: { w: noise(64, 32) },
    nodes: [
      { op: "MatMul", name: "head\u001b[2J", inputs: ["x", "w"], outputs: ["m"] },
      { op: "Tanh", inputs: ["m"], outputs: ["p"] },
      { op: "Softmax", name: "last", inputs: ["p"], outputs: ["y"] },
    ],
  }),
);

test("a profile gives the time of each step, and the memory", () => {
  const { milliseconds, steps, weightBytes, activationBytes } = model.profile({
    x: noise(100, 64),
  });
  assert.deepEqual(
    steps.map(({ name, opType, kernel, shape }) => [name, opType, kernel, shape]),
    [
      ["head\u001b[2J", "MatMul", "MatMul", [100, 32]],
      ["last", "Softmax", "Softmax", [100, 32]],
    ],
  );
  assert.ok(steps.every((step) => step.milliseconds > 0));
  assert.equal(milliseconds, steps[0].milliseconds + steps[1].milliseconds);
  assert.deepEqual([weightBytes, activationBytes], [64 * 32 * 4, 100 * (64 + 32 + 32) * 4]);
  assert.equal(model.profile({ x: noise(1, 64) }, { outputs: ["p"] }).steps.length, 1);
  assert.throws(() => model.profile({}), error("badInput", /"x"/));
});

test("a description shows what was fused, and keeps names as text", () => {
  const text = model.describe();
  assert.match(text, /= MatMul\(%1, float32\[64, 32\]\).*\n.*\n +%\d = Tanh/);
  assert.ok(!text.includes("\u001b"));
});
