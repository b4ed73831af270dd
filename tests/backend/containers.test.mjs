// Sequences and optionals as inputs and outputs. onnxruntime-web has neither to compare with.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect, load } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import {
  appending,
  floats,
  identity,
  node,
  scoring,
  strings,
} from "../support/container_models.mjs";
import { error, startEngine, testedBuild } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();

test("ports say what they hold, and a tensor's port has no more fields", async () => {
  const kinds = [
    [[], {}],
    [["sequence"], { container: "sequence" }],
    [["optional"], { container: "optional" }],
    [["optional", "sequence"], { container: "optionalSequence" }],
    [[{ keys: "string" }], { container: "map", keyType: "string", shape: [] }],
    [["sequence", { keys: "int64" }], { container: "mapSequence", keyType: "int64", shape: [] }],
  ];
  for (const [levels, more] of kinds) {
    const declaration = ["float32", ["n", 2], ...levels];
    const nodes = [node("Identity", "x", "y")];
    const bytes = writeOnnx({ inputs: { x: declaration }, outputs: { y: declaration }, nodes });
    const port = (name) => [{ name, type: "float32", shape: ["n", 2], ...more }];
    const found = await inspect(bytes, { simd: testedBuild.simd });
    for (const { inputs, outputs } of [engine.loadSync(bytes), found])
      assert.deepEqual([inputs, outputs], [port("x"), port("y")]);
    assert.equal(found.engine, levels.length > 0 ? "full" : "lite");
    if (levels.length > 0)
      await assert.rejects(load(bytes, { ...testedBuild, engine: "lite" }), error("unsupported"));
  }
});

test("other nestings and other maps are unsupported", () => {
  const refuses = (pattern, ...declaration) =>
    assert.throws(() => engine.loadSync(identity(...declaration)), error("unsupported", pattern));
  refuses(/"x" of type nested container/, "float32", [], "sequence", "sequence");
  refuses(/"x" of type nested container/, "float32", [], "optional", { keys: "int64" });
  refuses(/"x" of type nested container/, "float32", [], ...Array(200).fill("optional"));
  refuses(/map from int32 to float32/, "float32", [], { keys: "int32" });
  refuses(/map from int64 to float16/, "float16", [], { keys: "int64" });
});

test("a sequence is an array of tensors in any form, and of any length", () => {
  const model = engine.loadSync(appending("float32"));
  const list = [[1, 2], Float32Array.of(3), { shape: [0], data: [] }];
  assert.deepEqual(model.run({ list, item: [4] }), {
    longer: [floats(1, 2), floats(3), floats(), floats(4)],
    joined: floats(1, 2, 3, 4),
  });
  assert.deepEqual(model.run({ list: [], item: [5] }).longer, [floats(5)]);
  const many = Array.from({ length: 20_000 }, (_, i) => [i]);
  assert.deepEqual(model.run({ list: many, item: [] }).joined, floats(...many.flat()));
  assert.ok(
    model.profile({ list, item: [4] }).steps.some((step) => step.opType === "SequenceInsert"),
  );
});

test("a sequence holds elements of every width", () => {
  for (const [type, data] of [
    ["bool", Uint8Array.of(1, 0, 1)],
    ["int4", Int8Array.of(-8, 0, 7)],
    ["int16", Int16Array.of(-300, 0, 7)],
    ["uint64", BigUint64Array.of(2n ** 64n - 1n, 0n, 7n)],
  ]) {
    const x = [
      { type, shape: [3], data },
      { type, shape: [1], data: data.slice(2) },
    ];
    assert.deepEqual(engine.loadSync(identity(type, ["n"], "sequence")).run({ x }).y, x);
  }
});

test("an optional is its value or null, and is empty if it is left out", () => {
  for (const [levels, values] of [
    [["optional"], [floats(1, 2), floats()]],
    [
      ["optional", "sequence"],
      [[floats(1), floats(2, 3)], []],
    ],
  ]) {
    const model = engine.loadSync(identity("float32", ["n"], ...levels));
    for (const x of values) {
      assert.deepEqual(model.run({ x }), { y: x });
      assert.deepEqual(model.run({}), { y: null });
      assert.deepEqual(model.run({ x: null }), { y: null });
    }
  }
});

test("a bad feed is named with its element, and the model works afterwards", () => {
  const model = engine.loadSync(identity("uint8", [2], "sequence"));
  for (const [x, code, pattern] of [
    [undefined, "badInput", /input "x" is missing/],
    [null, "badType", /input "x" must be an array, since it is a sequence, but is null/],
    [Uint8Array.of(1, 2), "badType", /must be an array.* a Uint8Array/],
    [{ shape: [2], data: [1, 2] }, "badType", /must be an array.* an Object/],
    [
      [
        [1, 2],
        [3, 300],
      ],
      "badType",
      /element 1 of input "x" is uint8, which cannot hold 300/,
    ],
    [[floats(1, 2)], "badType", /element 0 of input "x" must be uint8/],
    [[[1, 2], null], "badType", /element 1 of input "x" must be/],
    [Array(1), "badType", /element 0 of input "x" must be/],
    [
      [[1, 2], { shape: [3], data: [1, 2, 3] }],
      "badShape",
      /element 1 of input "x" must have shape \[2\], but has \[3\]/,
    ],
  ]) {
    assert.throws(() => model.run({ x }), error(code, pattern));
    assert.deepEqual(model.run({ x: [[1, 2]] }).y[0].data, Uint8Array.of(1, 2));
  }
});

test("half floats in containers are computed in float32, and come back as they were declared", () => {
  const halves = (type, bits) => ({ type, shape: [bits.length], data: Uint16Array.from(bits) });
  for (const [type, one, two] of [
    ["float16", 0x3c00, 0x4000],
    ["bfloat16", 0x3f80, 0x4000],
  ]) {
    const maybe = [type, undefined, "optional", "sequence"];
    const body = {
      inputs: { a: [type] },
      outputs: { b: [type] },
      nodes: [node("Add", "a a", "b")],
    };
    const bytes = writeOnnx({
      inputs: { x: maybe },
      outputs: { y: maybe, has: ["bool"] },
      nodes: [
        node("OptionalHasElement", "x", "has"),
        node("OptionalGetElement", "x", "list"),
        node("SequenceMap", "list", "doubled", { body }),
        node("Optional", "doubled", "y"),
      ],
    });
    for (const precision of ["default", "exact"]) {
      const model = engine.loadSync(bytes, { precision });
      const { y } = model.run({ x: [Array(19).fill(1), [], [0]] });
      assert.deepEqual(
        y,
        [Array(19).fill(two), [], [0]].map((bits) => halves(type, bits)),
      );
      assert.deepEqual(model.run({ x: [] }).y, []);
      assert.equal(model.run({}, { outputs: ["has"] }).has.data[0], 0);
      const { longer } = engine
        .loadSync(appending(type), { precision })
        .run({ list: [[1]], item: [2] });
      assert.deepEqual(longer, [halves(type, [one]), halves(type, [two])]);
    }
  }
});

for (const [type, tensorOf, itemOf] of [
  ["float32", floats, (i) => i],
  ["string", strings, (i) => `wörd ${i}`],
]) {
  test(`a sequence of ${type} as a state starts empty, and can be saved and fed again`, () => {
    const stateful = engine.loadSync(appending(type)).stateful({ longer: "list" });
    const items = Array.from({ length: 100 }, (_, i) => itemOf(i));
    for (const [i, item] of items.entries())
      assert.deepEqual(stateful.run({ item: [item] }), {
        joined: tensorOf(...items.slice(0, i + 1)),
      });
    assert.throws(
      () => stateful.run({ list: [{ shape: [1, 1], data: [items[0]] }], item: [] }),
      error("badShape"),
    );
    const saved = stateful.state("list");
    assert.deepEqual(
      saved,
      items.map((item) => tensorOf(item)),
    );
    stateful.reset();
    assert.deepEqual(stateful.run({ item: [] }).joined, tensorOf());
    assert.deepEqual(stateful.run({ list: saved, item: [] }).joined, tensorOf(...items));
  });
}

test("an optional as a state starts empty, and only the same kind of output can feed it", () => {
  const stateful = engine
    .loadSync(identity("string", undefined, "optional", "sequence"))
    .stateful({ y: "x" });
  for (const [feeds, state] of [
    [{}, null],
    [{ x: [["a", "b"]] }, [strings("a", "b")]],
    [{}, [strings("a", "b")]],
    [{}, [strings("a", "b")]],
    [{ x: null }, null],
  ]) {
    stateful.run(feeds);
    assert.deepEqual(stateful.state("x"), state);
  }
  assert.throws(
    () => engine.loadSync(appending("float32")).stateful({ joined: "list" }),
    error("badType", /"joined" is a tensor, so it cannot feed input "list", which is a sequence/),
  );
});

test("bind refuses containers, but serves the tensors beside them", () => {
  const refused = (name) => error("unsupported", new RegExp(`only tensors.* "${name}" is not`));
  assert.throws(() => engine.loadSync(appending("float32")).bind({ item: [1] }), refused("list"));
  const model = engine.loadSync(scoring([1, 2]));
  assert.throws(() => model.bind({ x: [2] }), refused("maps"));
  const binding = model.bind({ x: [2] }, { outputs: ["scores"] });
  binding.inputs.x.data.set([1, 2]);
  binding.run();
  assert.deepEqual([...binding.outputs.scores.data], [2, 4]);

  // The view goes stale while the large tensor before it is copied in.
  const list = [new Float32Array(engine.info.heapBytes / 4), binding.outputs.scores.data];
  const { y } = engine.loadSync(identity("float32", undefined, "sequence")).run({ x: list });
  assert.deepEqual(y[1], floats(2, 4));
});

test("a worker copies the tensors of a sequence, or with transfer moves them", async (t) => {
  const model = await loadInWorker(appending("float32"), testedBuild);
  t.after(() => model.dispose());
  assert.equal(model.inputs[0].container, "sequence");
  const [whole, larger] = [Float32Array.of(1, 2), Float32Array.of(0, 3, 0)];
  const withGetter = Object.create({
    get data() {
      return larger.subarray(1, 2);
    },
  });
  const feeds = { list: [whole, withGetter, whole], item: [4] };
  const expected = [floats(1, 2), floats(3), floats(1, 2), floats(4)];
  const running = model.run(feeds);
  whole[0] = 9;
  assert.deepEqual((await running).longer, expected);
  whole[0] = 1;
  assert.deepEqual((await model.run(feeds, { transfer: true })).longer, expected);
  assert.deepEqual([whole.length, larger.length], [0, 3]);

  const stateful = model.stateful({ longer: "list" });
  await stateful.run({ item: [7] });
  assert.deepEqual(await stateful.state("list"), [floats(7)]);
});

test("a graph builds and writes models that give containers", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: [2] });
  const outputs = { list: g.op("SequenceConstruct", [x, g.neg(x)]), maybe: g.op("Optional", [x]) };
  for (const model of [g.build(outputs), engine.loadSync(g.toOnnx(outputs))]) {
    assert.deepEqual(model.run({ x: [1, 2] }), {
      list: [floats(1, 2), floats(-1, -2)],
      maybe: floats(1, 2),
    });
  }
});
