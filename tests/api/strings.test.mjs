import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { error, startEngine, testedBuild } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();

const strings = (data, shape = [data.length]) => ({ type: "string", shape, data });
const node = (op, inputs, outputs, attributes) => ({ op, inputs, outputs, attributes });

function oneNode(op, attributes, { shape, type = "string", inputs = ["x"] } = {}) {
  return writeOnnx({
    opset: 21,
    inputs: { x: ["string", shape] },
    outputs: { y: [type] },
    nodes: [node(op, inputs, ["y"], attributes)],
  });
}

const apply = (op, attributes, x, type) =>
  engine.loadSync(oneNode(op, attributes, { type })).run({ x }).y;
const doubling = oneNode("StringConcat", {}, { inputs: ["x", "x"] });

test("strings are fed as tensors, arrays, nested arrays or alone", () => {
  const model = engine.loadSync(oneNode("Identity", {}, { shape: ["rows", 1] }));
  assert.deepEqual(model.inputs, [{ name: "x", type: "string", shape: ["rows", 1] }]);
  for (const x of [["a", "b"], [["a"], ["b"]], strings(["a", "b"], [2, 1])])
    assert.deepEqual(model.run({ x }).y, strings(["a", "b"], [2, 1]));
  assert.deepEqual(model.run({ x: "ab" }).y, strings(["ab"], [1, 1]));
  assert.deepEqual(model.run({ x: [] }).y, strings([], [0, 1]));

  assert.throws(() => model.run({ x: ["a", 1] }), error("badType", /cannot hold 1 \(element 1\)/));
  assert.throws(() => model.run({ x: 1 }), error("badType", /an array or a string/));
  assert.throws(() => model.run({ x: [["a", "b"]] }), error("badShape"));
  assert.throws(() => model.run({}), error("badInput", /"x" is missing/));
  assert.throws(() => model.bind({ x: [1, 1] }), error("unsupported", /bind/));
});

test("any text comes through, whether it is short or long", () => {
  for (const padding of ["", "é".repeat(500)]) {
    for (const x of [["\ufeffa", "", "😀中", padding], [padding, "a\0b", "\0"], [padding]])
      assert.deepEqual(apply("Identity", {}, x).data, x);
    assert.deepEqual(apply("Identity", {}, ["a\ud83d", "\ude00b", padding]).data, [
      "a\ufffd",
      "\ufffdb",
      padding,
    ]);
  }
});

test("a model with strings needs the full engine, and runs in a worker", async () => {
  const { engine: needed, needsFull } = await inspect(oneNode("Identity"), {
    simd: testedBuild.simd,
  });
  assert.deepEqual([needed, needsFull], ["full", ["string"]]);
  const model = await loadInWorker(doubling, testedBuild);
  assert.deepEqual((await model.run({ x: ["a", "é"] })).y, strings(["aa", "éé"]));
  assert.deepEqual((await model.run({ x: "b" })).y, strings(["bb"], []));
  await model.dispose();
});

test("new strings in each run do not grow the memory", async () => {
  // The holes in a shared engine depend on which models the garbage collector has freed.
  const own = await startEngine();
  const model = own.loadSync(doubling);
  const heapAfterRuns = () => {
    for (let i = 0; i < 200; i++) model.run({ x: [`${i}`.padEnd(100_000), "a"] });
    return own.info.heapBytes;
  };
  assert.equal(heapAfterRuns(), heapAfterRuns());
  own.dispose();
});

test("a state keeps its text, also over a run that fails", () => {
  const model = engine.loadSync(
    writeOnnx({
      inputs: { past: ["string", [1]], x: ["string", ["count"]] },
      outputs: { present: ["string"], number: ["int32"] },
      nodes: [
        node("StringConcat", ["past", "x"], ["present"]),
        node("Cast", ["x"], ["number"], { to: 6 }),
      ],
    }),
  );
  const log = model.stateful({ present: "past" });
  log.run({ x: "1" });
  assert.throws(() => log.run({ x: "two" }), error("badInput", /element 0 is no number/));
  assert.throws(() => log.run({ x: ["2", "2"] }), error("badShape", /cannot feed the next run/));
  log.run({ x: "3" });
  assert.deepEqual(log.state("past"), strings(["13"]));
  log.run({ past: "-", x: "4" });
  assert.deepEqual(log.state("past"), strings(["-4"]));
});

test("strings pass through constants, loops, branches and sequences, and into a file", () => {
  const branch = (value_string) => ({
    outputs: { mark: ["string"] },
    nodes: [node("Constant", [], ["mark"], { value_string })],
  });
  const body = {
    inputs: { i: ["int64", []], go: ["bool", []], sofar: ["string"] },
    outputs: { goes: ["bool"], longer: ["string"], numeral: ["string"] },
    nodes: [
      node("Identity", ["go"], ["goes"]),
      node("CastLike", ["i", "sofar"], ["numeral"]),
      node("Cast", ["i"], ["later"], { to: 9 }),
      node("If", ["later"], ["glue"], { then_branch: branch("+"), else_branch: branch("=") }),
      node("StringConcat", ["sofar", "glue"], ["glued"]),
      node("StringConcat", ["glued", "numeral"], ["longer"]),
    ],
  };
  const bytes = writeOnnx({
    opset: 21,
    inputs: { count: ["int64", []] },
    outputs: { sum: ["string"], all: ["string"] },
    constants: {
      start: strings(["Σ"], []),
      pads: { type: "int64", shape: [2], data: BigInt64Array.of(0n, 1n) },
    },
    nodes: [
      node("Loop", ["count", "", "start"], ["sum", "numerals"], { body }),
      node("Constant", [], ["names"], { value_strings: ["a", "b"] }),
      node("Pad", ["names", "pads"], ["padded"]),
      node("SequenceConstruct", ["padded", "numerals"], ["both"]),
      node("ConcatFromSequence", ["both"], ["all"], { axis: 0 }),
    ],
  });
  const g = engine.graph(bytes);
  for (const file of [bytes, g.toOnnx({ sum: g.value("sum"), all: g.value("all") })]) {
    const model = engine.loadSync(file);
    for (const run of [1, 2]) {
      assert.deepEqual(
        model.run({ count: 3 }),
        { sum: strings(["Σ=0+1+2"], []), all: strings(["a", "b", "", "0", "1", "2"]) },
        `run ${run}`,
      );
    }
  }
});

test("text that is made of constants alone is there in every run", () => {
  const g = engine.graph();
  const word = g.constant(strings(["ab"]));
  const model = g.build({ y: g.op("StringConcat", [word, g.op("StringConcat", [word, word])]) });
  g.dispose();
  for (let i = 0; i < 3; i++) assert.deepEqual(model.run({}).y, strings(["ababab"]));
});

test("whitespace and case follow ONNX's reference where onnxruntime does not", () => {
  assert.deepEqual(apply("StringSplit", {}, [" a\tb\r\nc\n"]).data, ["a", "b", "c"]);
  const recased = (case_change_action, x) =>
    apply("StringNormalizer", { case_change_action }, x).data;
  assert.deepEqual(recased("UPPER", ["Straße", "é"]), ["STRASSE", "É"]);
  assert.deepEqual(recased("LOWER", ["ΣΟΦΟΣ"]), ["σοφος"]);
});

test("NonZero finds the strings that are not empty", () => {
  assert.deepEqual([...apply("NonZero", {}, ["", "0", "", "a"], "int64").data], [1n, 3n]);
});

test("patterns that make other engines backtrack or search anew come to an end", () => {
  const long = "a".repeat(300_000);
  assert.deepEqual(
    [...apply("RegexFullMatch", { pattern: "(a+ ?)*" }, [`${long}.`], "bool").data],
    [0],
  );
  const settings = { tokenexp: "a*b", mark: 0, mincharnum: 1, pad_value: "" };
  assert.deepEqual(apply("com.microsoft.Tokenizer", settings, [`${long} ab`]).data, ["ab"]);
});

test("a pattern that RE2 refuses is refused at load", () => {
  const refuses = (pattern, ...expected) =>
    assert.throws(
      () => engine.loadSync(oneNode("RegexFullMatch", { pattern })),
      error(...expected),
      pattern,
    );
  const bad =
    String.raw`(a a) [a [b-a] *a a** a++ a{2,1} a{1001} (?=a) (?<!a)b (?u)a (a)\1 \Z \e \x6
    \x{110000} [[:nothing:]] \p{L`.split(/\s+/);
  for (const pattern of [...bad, "\\", "(".repeat(2000)])
    refuses(pattern, "badAttribute", /the pattern/);
  refuses("\\p{Klingon}", "unsupported", /Unicode class "Klingon"/);
  refuses("\\C", "unsupported");
  refuses("((a{1000}){1000}){1000}", "limit", /too large/);
});

test("operators that compute refuse strings", () => {
  const refuses = (op, attributes, inputs) =>
    assert.throws(
      () => engine.loadSync(oneNode(op, attributes, { inputs })),
      error("unsupported", /type string/),
      op,
    );
  refuses("Add", {}, ["x", "x"]);
  refuses("Less", {}, ["x", "x"]);
  refuses("BitCast", { to: 6 }, ["x"]);
  refuses("EyeLike", {}, ["x"]);
  refuses("OneHot", {}, ["x", "x", "x"]);
  assert.throws(
    () => apply("Cast", { to: 7 }, ["9223372036854775808"], "int64"),
    error("badInput"),
  );
});
