import assert from "node:assert/strict";
import { test } from "node:test";
import { error, plain, startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();

function loadDecoder(pastShape = ["batch", 2, "past", 1]) {
  return engine.loadSync(
    writeOnnx({
      inputs: { x: ["float32", ["batch", 2, "length", 1]], past: ["float32", pastShape] },
      outputs: { total: ["float32"], present: ["float32"] },
      nodes: [
        { op: "Concat", inputs: ["past", "x"], outputs: ["present"], attributes: { axis: 2 } },
        { op: "ReduceSum", inputs: ["present"], outputs: ["total"], attributes: { keepdims: 0 } },
      ],
    }),
  );
}

const model = loadDecoder();
const carry = { present: "past" };
const token = (a, b) => ({ x: { shape: [1, 2, 1, 1], data: [a, b] } });
const totalOf = (decoder, feeds) => decoder.run(feeds).total.data[0];

test("a state output stays in the engine and feeds the next run", () => {
  const decoder = model.stateful(carry);
  assert.deepEqual(Object.keys(decoder.run(token(1, 2))), ["total"]);
  assert.equal(totalOf(decoder, token(3, 4)), 10);
  assert.deepEqual(plain(decoder.state("past")), ["float32", [1, 2, 2, 1], [1, 3, 2, 4]]);
  assert.ok(decoder.profile(token(5, 6)).steps.length > 0);
  assert.equal(totalOf(decoder, token(0, 0)), 21);
  decoder.reset();
  assert.equal(totalOf(decoder, token(1, 1)), 2);
});

test("each has a state of its own, which can be saved and fed again", () => {
  const [first, second] = [model.stateful(carry), model.stateful(carry)];
  first.run(token(1, 2));
  const past = first.state("past");
  for (let i = 0; i < 200; i++) first.run(token(1, 1));
  assert.equal(totalOf(second, token(7, 0)), 7);
  for (const decoder of [first, second, second]) {
    assert.equal(totalOf(decoder, { ...token(10, 20), past }), 33);
    assert.equal(totalOf(decoder, token(1, 0)), 34);
  }
});

test("a state output can be asked for as well", () => {
  const decoder = model.stateful(carry, { outputs: ["present"] });
  decoder.run(token(1, 2));
  assert.deepEqual(plain(decoder.run(token(3, 4)).present), [
    "float32",
    [1, 2, 2, 1],
    [1, 3, 2, 4],
  ]);
  assert.deepEqual(
    model.stateful(carry, { outputs: ["total"] }).run(token(1, 2)).present,
    undefined,
  );
});

test("a run that fails leaves the state as it was", () => {
  const decoder = model.stateful(carry);
  decoder.run(token(1, 2));
  assert.throws(() => decoder.run({}), error("badInput", /"x" is missing/));
  assert.throws(
    () => decoder.run({ x: { shape: [2, 2, 1, 1], data: [1, 1, 1, 1] } }),
    error("badShape"),
  );
  assert.throws(
    () => decoder.run({ ...token(1, 1), past: { shape: [1, 1, 1, 1], data: [1] } }),
    error("badShape"),
  );
  assert.equal(totalOf(decoder, token(0, 0)), 3);
});

test("wrong names and missing shapes are named", () => {
  assert.throws(
    () => model.stateful({ past: "present" }),
    error("badInput", /no output "past".*"present"/),
  );
  assert.throws(
    () => model.stateful({ present: "cache" }),
    error("badInput", /no input "cache".*"past"/),
  );
  assert.throws(() => model.stateful(["present"]), error("badInput", /carry must be an object/));
  assert.throws(() => model.stateful(carry).state("past"), error("badInput", /before a run/));
  assert.throws(() => model.stateful(carry).state("x"), error("badInput", /no output feeds/));
  const unnamed = loadDecoder([null, 2, null, 1]).stateful(carry);
  assert.throws(
    () => unnamed.run(token(1, 2)),
    error("badInput", /"past" must be fed in the first run/),
  );
});

test("it ends by itself or with its model", () => {
  const own = loadDecoder();
  const [first, second] = [own.stateful(carry), own.stateful(carry)];
  first.dispose();
  first.dispose();
  assert.equal(totalOf(second, token(1, 2)), 3);
  own.dispose();
  for (const decoder of [first, second]) {
    for (const use of [
      () => decoder.run(token(1, 2)),
      () => decoder.state("past"),
      decoder.reset,
    ]) {
      assert.throws(use, error("disposed"));
    }
  }
});
