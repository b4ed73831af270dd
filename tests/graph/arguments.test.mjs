// WebNN's forms of arguments, and those that are refused.
import assert from "node:assert/strict";
import { test } from "node:test";
import { error } from "../support/engine.mjs";
import { engine, numbersOf } from "./check.mjs";

function resultOf(make) {
  const g = engine.graph();
  return g.build({ y: make(g) }).run({}).y;
}

/** A graph, and a function that makes inputs of it. */
function start() {
  const g = engine.graph();
  let count = 0;
  return [g, (shape, dataType) => g.input(`x${count++}`, { shape, dataType })];
}

test("a constant from a descriptor takes its elements or their bytes", () => {
  const { buffer } = Int32Array.of(7, -8);
  const unaligned = Uint8Array.of(0, ...new Uint8Array(buffer)).subarray(1);
  for (const data of [new Int32Array(buffer), buffer, new DataView(buffer), unaligned]) {
    assert.deepEqual(
      resultOf((g) => g.constant({ dataType: "int32", shape: [1, 2] }, data)),
      {
        type: "int32",
        shape: [1, 2],
        data: Int32Array.of(7, -8),
      },
    );
  }
  const [g] = start();
  assert.equal(
    g.constant({ dataType: "float16", shape: [] }, Uint16Array.of(0)).dataType,
    "float16",
  );
  assert.throws(
    () => g.constant({ dataType: "int32", shape: [3] }, buffer),
    error("badShape", /has 2/),
  );
  assert.throws(
    () => g.constant({ dataType: "int32", shape: [1] }, new ArrayBuffer(5)),
    error("badShape", /5 bytes/),
  );
  assert.throws(
    () => g.constant({ dataType: "int", shape: [2] }, buffer),
    error("badType", /"int"/),
  );
  assert.throws(() => g.constant("float32", "1"), error("badType"));
});

test("the bytes of a 4-bit constant are packed", () => {
  for (const [bytes, expected] of [
    [[0x0f], [-1]],
    [[0x2f], [-1, 2]],
    [
      [0x2f, 0x08],
      [-1, 2, -8],
    ],
  ]) {
    const descriptor = { dataType: "int4", shape: [expected.length] };
    assert.deepEqual(
      resultOf((g) => g.constant(descriptor, Uint8Array.from(bytes))).data,
      Int8Array.from(expected),
    );
  }
});

test("the index that map passes is no second argument of a method", () => {
  const [g] = start();
  const values = [[1, 2], { data: [3] }, 4].map(g.constant, g).map(g.relu, g);
  assert.deepEqual(
    values.map((value) => value.shape),
    [[2], [1], []],
  );
});

test("a number is brought into the range of its type", () => {
  const cases = [
    ["uint8", 1000, 255],
    ["uint8", -1n, 0],
    ["int8", -Infinity, -128],
    ["int32", -3.9, -3],
    ["int32", NaN, 0],
    ["uint32", 2 ** 40, 2 ** 32 - 1],
    ["int64", 2 ** 63, 2n ** 63n - 1n],
    ["int64", 2n ** 53n + 1n, 2n ** 53n + 1n],
    ["uint64", 2n ** 70n, 2n ** 64n - 1n],
    ["float16", 65519, 65504],
    ["float16", -65520, -Infinity],
    ["float32", 3n, 3],
    ["float32", 1e39, Infinity],
  ];
  for (const [type, value, expected] of cases) {
    const zero = (g) => g.constant({ type, data: [0] });
    for (const make of [
      (g) => g.constant(type, value),
      (g) => g.pad(zero(g), [1], [0], { value }),
      (g) => g.clamp(zero(g), { minValue: value, maxValue: value }),
    ]) {
      const y = resultOf(make);
      assert.equal(
        type === "float16" ? numbersOf(y)[0] : y.data[0],
        expected,
        `${make}: ${value} as ${type}`,
      );
    }
  }
});

test("a label names the node in errors", () => {
  const [g, input] = start();
  const label = { label: "head" };
  assert.throws(
    () => g.matmul(input([2, 3]), input([4, 5]), label),
    error("badShape", /MatMul node "head"/),
  );
  assert.throws(() => g.softmax(input([2]), 3, label), error("badAxis", /"head"/));
  assert.throws(() => g.split(input([3]), [1, 1], label), error("badShape", /"head"/));
  assert.throws(
    () => g.op("Sqrt", [input([2]), input([2])], {}, label),
    error("badInput", /"head"/),
  );
});

test("an index out of range is an error, also one that int32 would make negative", () => {
  const [g] = start();
  const x = g.constant([1, 2, 3]);
  const indices = g.input("i", { dataType: "uint32", shape: [1] });
  const [lists, one] = [g.reshape(indices, [1, 1]), g.constant([0])];
  for (const y of [
    g.gather(x, indices),
    g.gatherElements(x, indices),
    g.gatherND(x, lists),
    g.scatterElements(x, indices, one),
    g.scatterND(x, lists, one),
  ]) {
    const model = g.build({ y });
    for (const i of [3, 2 ** 32 - 1])
      assert.throws(() => model.run({ i: [i] }), error("badIndex", new RegExp(`${i}`)));
  }
});

test("arguments that cannot fit are refused", () => {
  const [g, input] = start();
  const [matrix, image, filter] = [input([4, 6]), input([1, 2, 5, 5]), input([2, 1, 3, 3])];
  const windows = { windowDimensions: [2, 2], strides: [2, 2] };
  const layer = [input([3, 2, 4]), input([1, 15, 4]), input([1, 15, 5])];
  const cell = [input([2, 4]), input([20, 4]), input([20, 5]), input([2, 5])];
  const cases = [
    [() => g.argMax(matrix), "badAttribute", /axis is required/],
    [() => g.argMax(matrix, 2), "badAxis"],
    [() => g.argMin(matrix, 0, { outputDataType: "uint8" }), "badAttribute", /outputDataType/],
    [() => g.cumulativeSum(matrix, 2), "badAxis"],
    [
      () => g.cumulativeSum(matrix, 0, { reverse: true }),
      "badAttribute",
      /only exclusive, reversed/,
    ],
    [() => g.reverse(matrix, { axes: [0, 0] }), "badAxis"],
    [() => g.reverse(matrix, { axes: [2] }), "badAxis"],
    [() => g.triangular(input([3])), "badAxis"],
    [() => g.triangular(matrix, { diagonal: 0.5 }), "badAttribute", /diagonal/],
    [() => g.sin(input([2], "int32")), "badType"],
    [() => g.logicalNot(matrix), "badType"],
    [() => g.prelu(matrix, input([5])), "badShape"],
    [() => g.prelu(matrix, undefined), "badInput"],
    [() => g.scatterND(matrix, input([2, 1], "int32"), input([2, 5])), "badShape"],
    [() => g.scatterElements(matrix, input([2, 6]), input([2, 6])), "badType"],
    [() => g.layerNormalization(matrix, { axes: [1, -1] }), "badAxis", /different/],
    [() => g.instanceNormalization(image, { scale: input([3]) }), "badShape"],
    [() => g.instanceNormalization(image, { layout: "chw" }), "badAttribute", /layout/],
    [
      () => g.l2Pool2d(image, { ...windows, outputSizes: [4, 4] }),
      "badShape",
      /\[3, 3\] or \[2, 2\]/,
    ],
    [
      () => g.maxPool2d(input([1, 2, "h", 5]), { ...windows, outputSizes: [2, 2] }),
      "badShape",
      /fixed/,
    ],
    [
      () => g.convTranspose2d(image, filter, { outputSizes: [8, 7] }),
      "badShape",
      /must be \[7, 7\]/,
    ],
    [
      () => g.maxPool2d(image, { ...windows, windowDimensions: [6, 2] }),
      "badShape",
      /does not fit/,
    ],
    [() => g.convTranspose2d(image, filter, { outputSizes: [7] }), "badAttribute", /outputSizes/],
    [() => g.quantizeLinear(matrix, input([4, 4])), "badShape", /divide \[4, 6\]/],
    [() => g.quantizeLinear(matrix, input([6])), "badShape", /has \[6\]/],
    [
      () => g.quantizeLinear(matrix, input([4, 2]), input([4, 1], "int8")),
      "badShape",
      /zero point/,
    ],
    [() => g.quantizeLinear(matrix, input([]), 0), "badInput", /zero point/],
    [() => g.quantizeLinear(input([2], "bool"), input([]), input([], "int32")), "badType"],
    [() => g.dequantizeLinear(input([2], "uint32"), input([]), input([], "int8")), "badType"],
    [() => g.dequantizeLinear(input([2], "uint32"), input([], "uint8")), "badType"],
    [() => g.gru(...layer, 2, 5), "badShape", /input must have shape \[2, /],
    [() => g.gru(...layer, 0, 5), "badAttribute", /steps/],
    [
      () => g.gru(...layer, 3, 5, { direction: "both" }),
      "badShape",
      /weight must have shape \[2, 15, 4\]/,
    ],
    [() => g.gru(...layer, 3, 5, { activations: ["relu"] }), "badAttribute", /2 names/],
    [() => g.gru(...layer, 3, 5, { activations: ["relu", "gelu"] }), "badAttribute", /"gelu"/],
    [() => g.gru(...layer, 3, 5, { layout: "iofg" }), "badAttribute", /layout/],
    [() => g.lstm(...layer, 3, 5), "badShape", /\[1, 20, 4\]/],
    [() => g.lstmCell(...cell, input([1, 5]), 5), "badShape", /cellState/],
    [() => g.lstmCell(...cell, undefined, 5), "badInput", /cellState/],
    [() => g.lstmCell(...cell, cell[3], 5, { bias: input([1]) }), "badShape", /bias/],
    [() => g.lstmCell(...cell, cell[3], 5, { bias: input([20], "int32") }), "badType", /bias/],
  ];
  for (const [call, code, message] of cases)
    assert.throws(call, error(code, message), String(call));
  assert.deepEqual(g.gru(...layer, 3, 5)[0].shape, [1, 2, 5]);
});
