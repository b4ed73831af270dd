// Files at or past the edge of ONNX's rules, which onnxruntime runs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { assertClose, error, runOnCpu } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { combinations } from "./cases.mjs";
import { floats, scalar, uniform } from "./tensors.mjs";

/** The inputs have no declared shapes, which onnxruntime would check by ONNX's rules. */
function modelOf(feeds, nodes, { outputs = { y: ["float32"] }, opset = 21, constants } = {}) {
  const inputs = Object.fromEntries(
    Object.entries(feeds).map(([name, { type }]) => [name, [type]]),
  );
  return { bytes: writeOnnx({ opset, inputs, outputs, nodes, constants }), feeds };
}

async function assertAgrees(model, engines = ["lite", "full"]) {
  const expected = await outputsIn(loadInOnnxRuntime, model.bytes, model.feeds);
  for (const engine of engines) {
    const actual = await runOnCpu(model, { engine });
    for (const [name, { shape, data }] of Object.entries(expected)) {
      assert.deepEqual(actual[name].shape, shape);
      assertClose(actual[name].data, data, 1e-5, 1e-6);
    }
  }
}

const node = (op, inputs, attributes, outputs = ["y"]) => ({ op, inputs, outputs, attributes });

for (const { window, channels } of combinations({
  window: [
    { sizes: [2], kernel_shape: [3] },
    { sizes: [1, 1], kernel_shape: [2, 2], strides: [2, 2] },
    { sizes: [2, 40], kernel_shape: [3, 3], strides: [2, 1] },
    { sizes: [40, 2], kernel_shape: [3, 4], strides: [1, 3], ceil_mode: 1 },
    { sizes: [5, 2], kernel_shape: [2, 5], strides: [1, 2], auto_pad: "VALID" },
    { sizes: [2, 3], kernel_shape: [4, 2], strides: [1, 1], pads: [1, 0, 0, 0] },
    { sizes: [12, 60], kernel_shape: [13, 20], strides: [2, 1] },
    { sizes: [2, 3, 3], kernel_shape: [3, 2, 2] },
    { sizes: [3, 2, 3], kernel_shape: [2, 3, 2], strides: [1, 2, 1] },
  ],
  channels: [1, 9],
})) {
  const { sizes, ...attributes } = window;
  test(`pooling of ${channels} channels with ${JSON.stringify(window)}`, async () => {
    const shape = [2, channels, ...sizes];
    const x = floats(...shape);
    await assertAgrees(modelOf({ x }, [node("MaxPool", ["x"], attributes)]));
    await assertAgrees(modelOf({ x }, [node("AveragePool", ["x"], attributes)]));
    await assertAgrees(modelOf({ x }, [node("LpPool", ["x"], attributes)]), ["full"]);
    const bytes = { x: uniform("uint8", shape, 0, 256) };
    const outputs = { y: ["uint8"] };
    await assertAgrees(modelOf(bytes, [node("MaxPool", ["x"], attributes)], { outputs }));
    const indexed = node("MaxPool", ["x"], attributes, ["y", "i"]);
    await assertAgrees(modelOf({ x }, [indexed], { outputs: { y: ["float32"], i: ["int64"] } }));
  });
}

test("a quantized average whose window is longer than its input", async () => {
  const constants = { scale: scalar("float32", 0.5), zero: scalar("uint8", 3) };
  const x = { type: "uint8", shape: [1, 2, 1, 2], data: Uint8Array.of(10, 20, 30, 50) };
  for (const [stride, expected] of [
    [1, []],
    [2, [15, 40]],
  ]) {
    const attributes = { kernel_shape: [2, 2], strides: [stride, stride] };
    const inputs = ["x", "scale", "zero", "scale", "zero"];
    const nodes = [node("com.microsoft.QLinearAveragePool", inputs, attributes)];
    const { y } = await runOnCpu(modelOf({ x }, nodes, { constants, outputs: { y: ["uint8"] } }));
    assert.deepEqual([y.shape, Array.from(y.data)], [[1, 2, stride - 1, 1], expected]);
  }
});

test("a window that is two strides too long is an error", async () => {
  const model = modelOf({ x: floats(1, 1, 2) }, [node("MaxPool", ["x"], { kernel_shape: [4] })]);
  await assert.rejects(runOnCpu(model), error("badShape", /window of 4 does not fit/));
});

test("Concat ignores the other sizes of an input of length 0", async () => {
  const feeds = { x: floats(2, 3, 4, 5), empty: floats(1, 1, 0, 0) };
  for (const inputs of ["x empty", "empty x", "empty x empty x"])
    await assertAgrees(modelOf(feeds, [node("Concat", inputs.split(" "), { axis: 2 })]));
});

test("an attribute that starts with two underscores is skipped", async () => {
  await assertAgrees(modelOf({ x: floats(2) }, [node("Neg", ["x"], { __note: "a", __n: [1] })]));
});

test("BatchNormalization gives its saved statistics before opset 14", async () => {
  const variance = uniform("float32", [3], 0.5, 2);
  const feeds = {
    x: floats(2, 3, 4),
    scale: floats(3),
    bias: floats(3),
    mean: floats(3),
    variance,
  };
  const names = ["y", "running_mean", "running_variance", "saved_mean", "saved_variance"];
  const outputs = Object.fromEntries(names.map((name) => [name, ["float32"]]));
  const nodes = [node("BatchNormalization", Object.keys(feeds), {}, names)];
  await assertAgrees(modelOf(feeds, nodes, { outputs, opset: 9 }), [undefined]);
});
