// Maps as inputs and outputs, and their operators. onnxruntime-web has no maps to compare with.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { load as loadInWorker } from "fourlane/worker";
import { floats, identity, node, oneNode, scoring } from "../support/container_models.mjs";
import { assertClose, error, startEngine, testedBuild } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { fieldFolder } from "./cases.mjs";
import { stored } from "./run_case.mjs";

const engine = await startEngine();
const mapOf = (keys, values) => new Map(keys.map((key, i) => [key, values[i]]));
const loadOp = (op, type, keys, attributes) =>
  engine.loadSync(oneNode(`ai.onnx.ml.${op}`, [type, undefined, { keys }], attributes));

function assertRow({ type, shape, data }, expectedType, values) {
  assert.deepEqual([type, shape, [...data]], [expectedType, [1, values.length], values]);
}

test("ZipMap gives a Map for each row, with its keys in the order of the labels", () => {
  for (const [labels, keys] of [
    [
      [7, -1, 2 ** 40],
      [7n, -1n, 2n ** 40n],
    ],
    [
      ["zoë", "", "__proto__"],
      ["zoë", "", "__proto__"],
    ],
  ]) {
    const model = engine.loadSync(scoring(labels));
    for (const rows of [2, 0, 1000, 2]) {
      const data = Float32Array.from({ length: 3 * rows }, (_, i) => i);
      const { maps } = model.run({ x: { shape: [rows, 3], data } });
      const expected = (_, row) => keys.map((key, i) => [key, 6 * row + 2 * i]);
      assert.deepEqual(
        maps.map((map) => [...map]),
        Array.from({ length: rows }, expected),
      );
    }
    assert.deepEqual(model.run({ x: [1, 2, 3] }).maps, [mapOf(keys, [2, 4, 6])]);
    for (const x of [1, [1, 2], [[[1, 2, 3]]]])
      assert.throws(() => model.run({ x }), error("badShape", /a column for each of 3 labels/));
  }
});

test("the field case of ZipMap gives the maps that onnxruntime gives in Python", async () => {
  const folder = join(fieldFolder, "model_with_zipmap_output_still_gives_its_label");
  const [{ tensor: x }] = stored(join(folder, "test_data_set_0"), "input");
  const { scores } = (await engine.load(join(folder, "model.onnx"))).run({ x });
  assert.deepEqual(
    scores.map((map) => [...map.keys()]),
    Array(2).fill([0n, 1n, 2n]),
  );
  assertClose(
    scores.flatMap((map) => [...map.values()]),
    [0.00153731, 0.973753, 0.0247096, 0.256116, 0.639866, 0.104018],
  );
});

test("ZipMap of a constant keeps its keys from run to run", () => {
  const model = engine.loadSync(
    writeOnnx({
      outputs: { y: ["float32"] },
      constants: { x: floats(1, 2) },
      nodes: [node("ai.onnx.ml.ZipMap", "x", "y", { classlabels_strings: ["a", "b"] })],
    }),
  );
  for (let i = 0; i < 3; i++) assert.deepEqual(model.run({}).y, [mapOf(["a", "b"], [1, 2])]);
});

const valuesByType = {
  float32: [[0.5, -2], 0],
  float64: [[0.1, 1e300], 0],
  int64: [[2n ** 60n + 1n, -3n], 0n],
  string: [["één", "two"], ""],
};

for (const [keyType, [a, b, c, other]] of [
  ["int64", [-5n, 2n ** 40n, 0n, 2n ** 62n + 1n]],
  ["string", ["ä", "data", "", "other"]],
]) {
  for (const [type, [[first, second], zero]] of Object.entries(valuesByType)) {
    test(`a map from ${keyType} to ${type} passes Identity and DictVectorizer`, () => {
      const map = mapOf([b, other, a], [first, first, second]);
      const single = engine.loadSync(identity(type, undefined, { keys: keyType }));
      const several = engine.loadSync(identity(type, undefined, "sequence", { keys: keyType }));
      for (const x of [map, Object.fromEntries(map)]) {
        assert.deepEqual(single.run({ x }).y, map);
        assert.deepEqual(several.run({ x: [x, {}, x] }).y, [map, new Map(), map]);
      }
      assert.deepEqual(several.run({ x: [] }).y, []);

      const vocabulary = [a, c, b, a].map(keyType === "int64" ? Number : String);
      const model = loadOp("DictVectorizer", type, keyType, {
        [`${keyType}_vocabulary`]: vocabulary,
      });
      assertRow(model.run({ x: map }).y, type, [second, zero, first, second]);
      assertRow(model.run({ x: {} }).y, type, Array(4).fill(zero));
    });
  }
}

test("DictVectorizer finds each word of a large vocabulary", () => {
  const words = Array.from({ length: 3000 }, (_, i) => `w${i}`);
  const model = loadOp("DictVectorizer", "float32", "string", { string_vocabulary: words });
  for (const step of [1, 7]) {
    const x = new Map(
      words
        .map((word, i) => [word, i])
        .filter(([, i]) => i % step === 0)
        .reverse(),
    );
    assertRow(
      model.run({ x }).y,
      "float32",
      words.map((word) => x.get(word) ?? 0),
    );
  }
});

test("CastMap orders the values by their keys, or puts them in those columns", () => {
  const expected = {
    TO_FLOAT: ["float32", 0, [-7, 2, 30]],
    TO_INT64: ["int64", 0n, [-7n, 2n, 30n]],
    TO_STRING: ["string", "0", ["-7", "2", "30"]],
  };
  for (const [from, , values] of [expected.TO_FLOAT, expected.TO_STRING]) {
    for (const [cast_to, [type, zero, [a, b, c]]] of Object.entries(expected)) {
      const dense = loadOp("CastMap", from, "int64", { cast_to });
      assertRow(dense.run({ x: mapOf([9, -4, 1], values) }).y, type, [b, c, a]);
      assertRow(dense.run({ x: {} }).y, type, []);
      const sparse = loadOp("CastMap", from, "int64", { cast_to, map_form: "SPARSE", max_map: 4 });
      assertRow(sparse.run({ x: mapOf([3, 4, 1], values) }).y, type, [zero, c, zero, a]);
      assert.throws(() => sparse.run({ x: mapOf([-1], values) }), error("badIndex", /key -1/));
    }
  }
});

test("a bad map is named with its element", () => {
  const model = engine.loadSync(identity("float32", undefined, "sequence", { keys: "int64" }));
  for (const [map, code, pattern] of [
    [[1, 2], "badType", /element 1 of input "x" must be a Map or an object, but is an Array/],
    [mapOf([1, "2"], [0, 0]), "badType", /a key of element 1 of input "x" is int64.* "2"/],
    [mapOf([1.5], [0]), "badType", /a key of .* cannot hold 1.5/],
    [mapOf([2n ** 63n], [0]), "badType", /a key of .* cannot hold 9223372036854775808/],
    [{ one: 1 }, "badType", /a key of .* cannot hold "one"/],
    [{ 1: "one" }, "badType", /a value of element 1 of input "x" is float32.* "one"/],
    [{ 1: [1] }, "badShape", /a value of element 1 of input "x"/],
    [mapOf([1, 1n], [0, 0]), "badInput", /element 1 of input "x" has the same key twice/],
  ]) {
    assert.throws(() => model.run({ x: [{}, map] }), error(code, pattern));
  }
});

test("malformed nodes are refused at load", () => {
  const map = ["float32", undefined, { keys: "int64" }];
  const both = { classlabels_int64s: [1], classlabels_strings: ["a"] };
  for (const [op, x, attributes, code, pattern] of [
    ["ai.onnx.ml.ZipMap", ["float32"], {}, "badAttribute", /either classlabels_int64s or/],
    ["ai.onnx.ml.ZipMap", ["float32"], both, "badAttribute", /either/],
    ["ai.onnx.ml.ZipMap", map, { classlabels_int64s: [1] }, "badType", /a tensor, but is a map/],
    ["ai.onnx.ml.DictVectorizer", map, { string_vocabulary: ["a"] }, "badType", /keys.* string/],
    ["ai.onnx.ml.DictVectorizer", ["float32"], { int64_vocabulary: [1] }, "badType", /be a map/],
    ["ai.onnx.ml.CastMap", ["float32"], {}, "badType", /must be a map, but is a tensor/],
    ["ai.onnx.ml.CastMap", map, { map_form: "SPARSE", max_map: 0 }, "badAttribute", /max_map/],
    ["Optional", map, {}, "badType", /cannot be a map/],
    ["OptionalGetElement", map, {}, "badType", /cannot be a map/],
    ["SequenceLength", map, {}, "badType", /must be a sequence, but is a map/],
  ]) {
    assert.throws(() => engine.loadSync(oneNode(op, x, attributes)), error(code, pattern));
  }
});

test("a map as a state must be fed first, and keeps its text", () => {
  const stateful = engine
    .loadSync(identity("string", undefined, { keys: "string" }))
    .stateful({ y: "x" });
  assert.throws(() => stateful.run({}), error("badInput", /"x" must be fed in the first run/));
  for (const feeds of [{ x: { key: "value" } }, {}, {}]) stateful.run(feeds);
  assert.deepEqual(stateful.state("x"), mapOf(["key"], ["value"]));
});

test("maps cross to and from a worker, even an object with the key data", async (t) => {
  const model = await loadInWorker(
    identity("float32", undefined, "sequence", { keys: "string" }),
    testedBuild,
  );
  t.after(() => model.dispose());
  const map = mapOf(["data", "size"], [1, 2]);
  assert.deepEqual(await model.run({ x: [{ data: 1, size: 2 }, map] }), { y: [map, map] });
  const array = Float32Array.of(1);
  await assert.rejects(model.run({ x: array }), error("badType", /must be an array/));
  assert.equal(array.length, 1);
});

test("a graph builds a model that gives maps, but does not write it", () => {
  const g = engine.graph(scoring(["a"]));
  const outputs = { maps: g.value("maps") };
  assert.deepEqual(g.build(outputs).run({ x: [1] }).maps, [mapOf(["a"], [2])]);
  assert.throws(() => g.toOnnx(outputs), error("unsupported", /"maps" is a sequence of maps/));
});
