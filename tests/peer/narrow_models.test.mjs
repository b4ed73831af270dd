// The narrow types in files: quantization, constants, and the operators that move them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect, load } from "fourlane";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { assertClose, error, plain, startEngine, testedBuild } from "../support/engine.mjs";
import { bitsOf, decode, narrowFloats, narrowIntegers, pack } from "../support/narrow_types.mjs";
import { typeNumber, writeOnnx } from "../support/onnx_writer.mjs";
import { combinations } from "./cases.mjs";
import { floats, scalar, tensor, uniform } from "./tensors.mjs";

const engine = await startEngine();
const allTypes = [...Object.keys(narrowFloats), ...narrowIntegers];
const node = (op, inputs, output, attributes) => ({
  op,
  inputs: inputs.split(" "),
  outputs: [output],
  attributes,
});

/** Drawn values of the type. A float of 8 bits is positive, and far from either end of its range. */
function drawn(type, shape) {
  const count = 2 ** bitsOf(type);
  if (type.startsWith("int")) return { ...uniform("int8", shape, -count / 2, count / 2), type };
  const [low, high] = type === "float8e8m0" ? [124, 130] : count > 16 ? [48, 72] : [0, count];
  return { ...uniform("uint8", shape, low, high), type };
}

const valuesOf = ({ type, data }) =>
  Array.from(data, (element) => (type in narrowFloats ? decode(type, element) : element));

function modelOf(feeds, constants, nodes, outputType = "float32") {
  const each = (record, change) =>
    Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));
  const inputs = each(feeds, ({ type, shape }) => [type, shape]);
  const outputs = { y: [outputType] };
  const bytes = writeOnnx({ opset: 25, inputs, outputs, nodes, constants: each(constants, pack) });
  return { bytes, feeds };
}

/** It also checks that the model gives the same once it has been through toOnnx. */
function run({ bytes, feeds }) {
  const g = engine.graph(bytes);
  const [y, again] = [bytes, g.toOnnx({ y: g.value("y") })].map((file) => {
    const model = engine.loadSync(file);
    const results = model.run(feeds);
    model.dispose();
    return results.y;
  });
  g.dispose();
  assert.deepEqual(again, y);
  return y;
}

async function assertAgrees(model, tolerance = 0) {
  const { y } = await outputsIn(loadInOnnxRuntime, model.bytes, model.feeds);
  const actual = run(model);
  assert.deepEqual(actual.shape, y.shape);
  assertClose(actual.data, y.data, tolerance, tolerance);
}

const granularities = [
  { shape: [], attributes: {} },
  { shape: [3], attributes: { axis: 0 } },
  { shape: [3, 3, 5], attributes: { axis: 1, block_size: 4 } },
  { shape: [3, 10, 3], attributes: { axis: -1, block_size: 2 } },
];

for (const { type, granularity } of combinations({
  type: allTypes.filter((name) => !/e8m0|float4/.test(name)),
  granularity: granularities,
})) {
  const { shape, attributes } = granularity;
  test(`quantizing to ${type} and back with ${JSON.stringify(attributes)}`, async () => {
    const zero = drawn(type, shape);
    // onnxruntime takes no other zero point for floats.
    if (type in narrowFloats) zero.data.fill(0);
    const nodes = [
      node("QuantizeLinear", "x scale zero", "q", attributes),
      node("DequantizeLinear", "q scale zero", "y", attributes),
    ];
    const scale = uniform("float32", shape, 0.001, 0.3);
    await assertAgrees(modelOf({ x: floats(3, 10, 5) }, { scale, zero }, nodes));
  });
}

test("a zero point of floats is added and taken away", () => {
  for (const [type, one] of [
    ["float4e2m1", 2],
    ["float8e4m3fn", 56],
  ]) {
    const constants = { scale: scalar("float32", 2), zero: { ...scalar("uint8", one), type } };
    const feeds = { x: tensor("float32", [-4, 1, 6]) };
    const quantize = (output) => node("QuantizeLinear", "x scale zero", output);
    assert.deepEqual(valuesOf(run(modelOf(feeds, constants, [quantize("y")], type))), [-1, 1.5, 4]);
    const nodes = [quantize("q"), node("DequantizeLinear", "q scale zero", "y")];
    assert.deepEqual(run(modelOf(feeds, constants, nodes)).data, feeds.x.data);
  }
});

test("QuantizeLinear divides in the type of a half scale, and may not saturate", () => {
  // 1.0625 is a tie for float8e4m3fn, and the float16 that 1.0626 rounds to.
  const x = tensor("float32", [1.0626, 1000]);
  const quantized = (attributes) => {
    const all = { output_dtype: typeNumber("float8e4m3fn"), ...attributes };
    const nodes = [node("QuantizeLinear", "x scale", "y", all)];
    return valuesOf(run(modelOf({ x }, { scale: scalar("float16", 0x3c00) }, nodes)));
  };
  assert.deepEqual(quantized({}), [1, 448]);
  assert.deepEqual(quantized({ precision: 1, saturate: 0 }), [1.125, Number.NaN]);
});

for (const type of ["float8e4m3fn", "float8e5m2fnuz", "float4e2m1", "int4", "uint2", "int8"]) {
  test(`a product by ${type} weights in blocks, with float8e8m0 scales`, () => {
    const [depth, columns] = [64, 5];
    const [x, w] = [floats(1, depth), drawn(type, [depth, columns])];
    const scale = drawn("float8e8m0", [2, columns]);
    const nodes = [
      node("DequantizeLinear", "w scale", "v", { axis: 0, block_size: 32, output_dtype: 1 }),
      node("MatMul", "x v", "y"),
    ];
    const expected = new Float64Array(columns);
    const scales = valuesOf(scale);
    valuesOf(w).forEach((weight, i) => {
      const [row, column] = [Math.floor(i / columns), i % columns];
      expected[column] += x.data[row] * weight * scales[(row >> 5) * columns + column];
    });
    for (const model of [modelOf({ x }, { w, scale }, nodes), modelOf({ x, w, scale }, {}, nodes)])
      assertClose(run(model).data, expected, 1e-4, 1e-3);
  });
}

for (const { type, layout } of combinations({
  type: ["float8e4m3fn", "float4e2m1"],
  layout: [
    { scales: [6, 2], attributes: { block_size: 16 } },
    { scales: [6, 1], attributes: { block_size: 0 } },
    { scales: [1, 1], attributes: { block_size: 0 } },
    { scales: [1, 20], attributes: { block_size: 16, quantize_axis: 0, gather_axis: 1 } },
    { scales: [6, 2], attributes: { block_size: 16, gather_axis: 1 } },
  ],
})) {
  test(`GatherBlockQuantized of ${type} with ${JSON.stringify(layout)}`, async () => {
    const constants = { table: drawn(type, [6, 20]), scales: floats(...layout.scales) };
    const op = "com.microsoft.GatherBlockQuantized";
    const feeds = { picks: tensor("int64", [5, 0, -2, 0], [2, 2]) };
    await assertAgrees(
      modelOf(feeds, constants, [node(op, "table picks scales", "y", layout.attributes)]),
    );
  });
}

test("GatherBlockQuantized does not mistake a table of packed bytes for one of narrow values", () => {
  const constants = {
    table: uniform("uint8", [2, 16], 0, 256),
    scales: drawn("float8e8m0", [2, 1]),
  };
  const gather = node("com.microsoft.GatherBlockQuantized", "table picks scales", "y", {
    block_size: 32,
  });
  const { bytes } = modelOf({ picks: tensor("int64", [1]) }, constants, [gather]);
  assert.throws(() => engine.loadSync(bytes), error("unsupported", /uint8/));
});

for (const type of allTypes) {
  const x = drawn(type, [3, 3]);

  test(`${type} is moved as bytes are, from an input or a constant`, () => {
    const body = {
      inputs: { i: ["int64", []], more: ["bool", []], carried: [type] },
      outputs: { more: ["bool"], turned: [type], carried: [type] },
      nodes: [node("Transpose", "carried", "turned")],
    };
    const nodes = [
      { op: "Loop", inputs: ["count", "", "x"], outputs: ["", "all"], attributes: { body } },
      node("Reshape", "all shape", "flat"),
      node("Pad", "flat pads", "y"),
    ];
    const constants = {
      count: scalar("int64", 2),
      shape: tensor("int64", [-1]),
      pads: tensor("int64", [1, 0]),
    };
    const turned = [0, 3, 6, 1, 4, 7, 2, 5, 8].map((i) => x.data[i]);
    const expected = [type, [19], [0, ...x.data, ...turned]];
    assert.deepEqual(plain(run(modelOf({ x }, constants, nodes, type))), expected);
    assert.deepEqual(plain(run(modelOf({}, { x, ...constants }, nodes, type))), expected);
  });

  test(`a constant of ${type} is an output in the full engine only`, async () => {
    const { bytes } = modelOf({}, { y: x }, [], type);
    assert.deepEqual((await inspect(bytes, { simd: testedBuild.simd })).needsFull, [type]);
    await assert.rejects(load(bytes, { ...testedBuild, engine: "lite" }), error("unsupported"));
    assert.deepEqual(run({ bytes, feeds: {} }), x);
  });

  test(`ConstantOfShape repeats a ${type}`, () => {
    const value = drawn(type, [1]);
    const g = engine.graph();
    const y = g.op("ConstantOfShape", [g.constant(tensor("int64", [3]))], { value });
    const filled = run({ bytes: g.toOnnx({ y }), feeds: {} });
    g.dispose();
    assert.deepEqual(plain(filled), [type, [3], Array(3).fill(value.data[0])]);
  });

  test(`arithmetic refuses ${type}`, () => {
    for (const each of [
      node("Add", "x x", "y"),
      node("Pow", "f x", "y"),
      node("NonZero", "x", "y"),
    ])
      assert.throws(() => run(modelOf({ x, f: floats(3) }, {}, [each])), error("unsupported"));
  });
}

test("a malformed node on a narrow type is an error", () => {
  const feeds = { x: drawn("float8e5m2", [2]), f: floats() };
  for (const [each, code] of [
    [node("ConstantOfShape", "x", "y"), "unsupported"],
    [node("Cast", "x", "y"), "badAttribute"],
    [node("Cast", "x", "y", { to: "int4" }), "badAttribute"],
    [node("CastLike", "x", "y"), "badModel"],
    [node("DequantizeLinear", "x", "y"), "badModel"],
    [node("DequantizeLinear", "x f", "y", { output_dtype: 99 }), "unsupported"],
    [node("QuantizeLinear", "f f", "y", { output_dtype: 17, precision: 99 }), "unsupported"],
    [node("QuantizeLinear", "f f x", "y", { output_dtype: 17 }), "badType"],
    [node("QLinearMatMul", "x f x x", "y"), "badModel"],
  ]) {
    assert.throws(() => engine.loadSync(modelOf(feeds, {}, [each]).bytes), error(code));
  }
});

test("IsNaN, IsInf, Dropout and QLinearMatMul take 8-bit floats", () => {
  const float8 = (bits, shape) => ({ ...tensor("uint8", bits, shape), type: "float8e5m2" });
  const x = float8([0x3c, 0x7c, 0x7e]);
  const result = (op) => Array.from(run(modelOf({ x }, {}, [node(op, "x", "y")])).data);
  assert.deepEqual(result("IsNaN"), [0, 0, 1]);
  assert.deepEqual(result("IsInf"), [0, 1, 0]);
  assert.deepEqual(result("Dropout"), Array.from(x.data));
  // Two times 1 and 2, by two times 1 and 2, over two.
  const feeds = { a: float8([0x3c, 0x40], [1, 2]), b: float8([0x3c, 0x40], [2, 1]) };
  const constants = { two: scalar("float32", 2), zero: float8([0], []) };
  const product = node("QLinearMatMul", "a two zero b two zero two zero", "y");
  assert.deepEqual(valuesOf(run(modelOf(feeds, constants, [product]))), [10]);
});
