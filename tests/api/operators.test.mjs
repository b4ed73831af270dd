import assert from "node:assert/strict";
import { test } from "node:test";
import { assertClose, error, plain, startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();
const { ops } = engine;
const oneTwoThree = [0.09003057, 0.24472847, 0.66524096];

test("plain, nested and typed arrays are tensors", () => {
  assertClose(ops.softmax([1, 2, 3]).data, oneTwoThree);
  assertClose(ops.softmax(Float32Array.of(1, 2, 3)).data, oneTwoThree);
  assert.deepEqual(plain(ops.softmax([[5], [7]], { axis: 1 })), ["float32", [2, 1], [1, 1]]);
  assertClose(ops.softmaxCrossEntropy([[1, 2, 3]], [2]).data, [0.40760596]);
  assertClose(ops.nllLossGrad([[1, 2]], [1], 3).data, [0, -3]);
  assert.deepEqual(plain(ops.quantizedSoftmax(Int8Array.of(100, 0), { inputScale: 1 })), [
    "int8",
    [2],
    [127, -128],
  ]);
});

test("a result is the caller's own", () => {
  const first = ops.selu([1]);
  ops.selu([2]);
  assertClose(first.data, [1.050701]);
});

test("out receives the result, and may be the input", () => {
  const x = { shape: [1, 3], data: Float32Array.of(1, 2, 3) };
  assert.equal(ops.softmax(x, { out: x }).data, x.data);
  assertClose(x.data, oneTwoThree);
  const whole = Float32Array.of(9, -1, 1, 9);
  ops.selu(whole.subarray(1, 3), { alpha: -1, gamma: 1, out: whole.subarray(1, 3) });
  assertClose(whole, [9, 0.63212056, 1, 9]);
});

test("a call that fails leaves out as it was", () => {
  const out = Float32Array.of(7, 7, 7);
  const x = [[1, 2, 3]];
  assert.throws(() => ops.softmax(x, { axis: 2, out }), error("badAxis", /axis 2/));
  assert.throws(
    () => ops.softmaxCrossEntropyGrad(x, [3], 1, { out }),
    error("badLabel", /label 3/),
  );
  assert.throws(() => ops.sequencePool(x, [0, 2], { mode: "sum", out }), error("badOffsets"));
  assert.throws(() => ops.softmax([1, 2], { out }), error("badShape", /out must have shape \[2\]/));
  assert.throws(() => ops.softmax(x, { out: { shape: [3, 1], data: out } }), error("badShape"));
  assert.throws(() => ops.softmax(x, { out: new Int32Array(3) }), error("badType", /out must be/));
  assert.deepEqual([...out], [7, 7, 7]);
});

test("each kind of bad argument has its code", () => {
  const x = [[1, 2]];
  const quantized = Uint8Array.of(1, 2);
  const half = { type: "float16", shape: [1, 2], data: [1, 2] };
  const cases = [
    ["badType", () => ops.softmax(Int32Array.of(1))],
    ["badType", () => ops.softmax(Float64Array.of(1))],
    ["badType", () => ops.softmax({ type: "f32", data: [1] })],
    ["badType", () => ops.softmax("1")],
    ["badType", () => ops.softmaxGrad(half, { shape: [1, 2], data: new Float32Array(2) })],
    ["badType", () => ops.nllLoss(x, Float32Array.of(0))],
    ["badType", () => ops.nllLoss(x, [0.5])],
    ["badType", () => ops.quantizedSoftmax(Float32Array.of(1), { inputScale: 1 })],
    ["badAxis", () => ops.softmax(1)],
    ["badAxis", () => ops.softmax(x, { axis: 0.5 })],
    ["badAxis", () => ops.softmax(x, { axis: 2 ** 32 })],
    ["badAxis", () => ops.softmax(x, { axis: 1e300 })],
    ["badShape", () => ops.softmaxGrad(x, [1, 2])],
    ["badShape", () => ops.seluGrad(x, [[1, 2, 3]])],
    ["badShape", () => ops.nllLoss([1, 2], [0])],
    ["badShape", () => ops.nllLoss(x, [0, 1])],
    ["badShape", () => ops.nllLoss({ shape: [1, 0], data: [] }, [0])],
    ["badShape", () => ops.nllLossGrad(x, [0], [1, 2])],
    ["badShape", () => ops.sequencePoolGrad(x, [0, 1, 2], { mode: "sum" })],
    ["badLabel", () => ops.nllLoss(x, [2n ** 32n])],
    ["badLabel", () => ops.nllLoss(x, [-1], { ignoreIndex: 2 ** 32 - 1 })],
    ["badOffsets", () => ops.sequencePool(x, [], { mode: "sum" })],
    ["badOffsets", () => ops.sequencePool(x, [0], { mode: "sum" })],
    ["badOffsets", () => ops.sequencePool({ shape: [2, 0], data: [] }, [0, 3], { mode: "max" })],
    ["badOffsets", () => ops.sequencePoolGrad(x, [0, -1], { mode: "sum" })],
    ["badOffsets", () => ops.sequencePoolGrad(x, [0, 2], { mode: "max", maxIndex: [[0, 2]] })],
    ["badAttribute", () => ops.sequencePool(x, [0, 1], {})],
    ["badAttribute", () => ops.sequencePool(x, [0, 1], { mode: "mean" })],
    ["badAttribute", () => ops.sequencePool(x, [0, 1], { mode: "sum", withIndex: true })],
    ["badAttribute", () => ops.sequencePoolGrad(x, [0, 1], { mode: "max" })],
    ["badAttribute", () => ops.softmax(x, { axes: 1 })],
    ["badAttribute", () => ops.softmax(x, 1)],
    ["badAttribute", () => ops.selu(x, { alpha: Number.NaN })],
    ["badAttribute", () => ops.selu(x, { gamma: 1e39 })],
    ["badAttribute", () => ops.nllLoss(x, [0], { reduction: "average" })],
    ["badAttribute", () => ops.quantizedSoftmax(quantized, {})],
    ["badAttribute", () => ops.quantizedSoftmax(quantized, { inputScale: Number.NaN })],
    ["badAttribute", () => ops.quantizedSoftmax(quantized, { inputScale: 1, outputScale: 1e39 })],
    ["badAttribute", () => ops.quantizedSoftmax(quantized, { inputScale: 1, inputZeroPoint: -1 })],
    [
      "badAttribute",
      () => ops.quantizedSoftmax(quantized, { inputScale: 1, outputZeroPoint: 256 }),
    ],
  ];
  for (const [code, call] of cases) assert.throws(call, error(code), String(call));
  assertClose(ops.softmax([1, 2, 3]).data, oneTwoThree);
});

test("empty tensors are legal", () => {
  const none = { shape: [0, 3], data: [] };
  assert.deepEqual(plain(ops.softmax(none, { axis: 0 })), ["float32", [0, 3], []]);
  assertClose(ops.softmaxCrossEntropy(none, []).data, [Number.NaN]);
  assertClose(ops.softmaxCrossEntropy(none, [], { reduction: "sum" }).data, [0]);
  assertClose(ops.sequencePool(none, [0, 0], { mode: "max", padValue: 2 }).data, [2, 2, 2]);
});

test("many kinds of call do not pile up memory", async () => {
  const own = await startEngine();
  const x = new Float32Array(50000);
  const sweep = (from) => {
    for (let alpha = from; alpha < from + 100; alpha++) own.ops.selu(x, { alpha });
    return own.info.heapBytes;
  };
  assert.equal(sweep(0), sweep(100));
  own.dispose();
});

test("QLinearSoftmax follows the axis rule of the opset that it names", () => {
  const run = (opset) => {
    const bytes = writeOnnx({
      inputs: { x: ["int8", [1, 2, 2]], scale: ["float32", []], zero: ["int8", []] },
      outputs: { y: ["int8"] },
      nodes: [
        {
          op: "com.microsoft.QLinearSoftmax",
          inputs: ["x", "scale", "", "scale", "zero"],
          outputs: ["y"],
          attributes: { axis: 1, opset },
        },
      ],
    });
    return [...engine.loadSync(bytes).run({ x: [3, 3, 3, 3], scale: 1 / 256, zero: -128 }).y.data];
  };
  assert.deepEqual(run(11), [-64, -64, -64, -64]);
  assert.deepEqual(run(13), [0, 0, 0, 0]);
});

test("methods work on their own, and bit patterns take the call's half type", () => {
  const { seluGrad } = ops;
  const dx = seluGrad({ type: "bfloat16", data: [1] }, Uint16Array.of(0x3f80), { gamma: 2 });
  assert.deepEqual(plain(dx), ["bfloat16", [1], [0x4000]]);
  assert.throws(
    () => ops.softmax([1], Object.create({ axis: 0 })),
    error("badAttribute", /plain object/),
  );
});
