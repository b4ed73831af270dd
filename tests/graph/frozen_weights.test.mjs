// A trainer's models hold no copies of frozen weights.
import assert from "node:assert/strict";
import { test } from "node:test";
import { floats, integers, noise } from "../models/inputs.mjs";
import { assertClose, startEngine } from "../support/engine.mjs";
import { pack } from "../support/narrow_types.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

async function ownEngine(t) {
  const engine = await startEngine();
  t.after(() => engine.dispose());
  return engine;
}

/** Rows of a table in 8 bits, which makes the model a quantized one. */
function quantizedRows(g, width) {
  const data = Int8Array.from(noise(512, width).data, (value) => 100 * value);
  const table = g.constant({ type: "int8", shape: [512, width], data });
  const ids = g.input("ids", { type: "int64", shape: ["rows"] });
  return g.op("Gather", [g.op("DequantizeLinear", [table, g.constant("float32", 0.01)]), ids]);
}

const firstRows = (count) => ({ ids: integers([count], [...Array(count).keys()]) });

for (const type of ["float32", "float16", "bfloat16"]) {
  for (const isTransposed of [false, true]) {
    const title = `${isTransposed ? "a transposed" : "a"} matrix of ${type}`;
    test(`${title} that is read in place gives what a packed one gives`, async (t) => {
      const engine = await ownEngine(t);
      // Several tiles along both axes, with a ragged last one.
      const [depth, columns] = [397, 403];
      const stored = isTransposed ? [columns, depth] : [depth, columns];
      const converter = engine.graph();
      const { matrix } = converter
        .build({ matrix: converter.cast(converter.constant(noise(...stored)), type) })
        .run({});

      const g = engine.graph();
      const shift = g.parameter("shift", { shape: [depth], init: "zeros" });
      const x = g.add(quantizedRows(g, depth), shift);
      const weights = isTransposed ? g.transpose(g.constant(matrix)) : g.constant(matrix);
      const product = () => g.matmul(x, g.cast(weights, "float32"));
      const outputs = {
        plain: product(),
        clamped: g.relu(g.add(g.add(product(), g.constant(noise(columns))), g.sin(product()))),
        activated: g.tanh(g.mul(product(), g.constant("float32", 0.125))),
      };
      const loss = g.reduceMean(outputs.activated);
      const packed = g.build({ ...outputs, gradient: g.gradients(loss, [shift])[0] });

      for (const rows of [1, 5, 7, 29]) {
        const feeds = firstRows(rows);
        const expected = packed.run(feeds);
        const trainer = g.trainer({ loss, optimizer: { kind: "sgd", learningRate: 1 } });
        const built = trainer.build(outputs);
        assert.match(built.describe(), /UnpackedMatMul/);
        for (const results of [trainer.evaluate(feeds, outputs), built.run(feeds)]) {
          for (const name in outputs) assertClose(results[name].data, expected[name].data, 0, 2e-4);
        }
        trainer.step(feeds);
        const gradient = trainer.weights().shift.data.map((moved) => -moved);
        assertClose(gradient, expected.gradient.data, 1e-4, 1e-7);
      }
    });
  }
}

/** Options of DequantizeLinear for a matrix of 397 by 404, and the shape of its scales. */
const blockForms = [
  [{ axis: 0, block_size: 32 }, [13, 404]],
  [{ axis: -2, block_size: 7 }, [57, 404]],
  [{ axis: 1, block_size: 48 }, [397, 9]],
  [{ axis: -1, block_size: 512 }, [397, 1]],
  [{ axis: 0 }, [397]],
  [{ axis: 1 }, [404]],
];

for (const [type, scaleType, hasZeroPoints] of [
  ["uint4", "float32", true],
  ["uint4", "float16", false],
  ["int4", "float32", false],
  ["int4", "float16", true],
]) {
  test(`${type} with ${scaleType} scales is read in place, and gives what floats give`, async (t) => {
    const engine = await ownEngine(t);
    const nibbles = (shape) => {
      const data = Array.from(noise(...shape).data, (value) => Math.floor(8 * value));
      return pack({ type, shape, data });
    };
    for (const [attributes, scaleShape] of blockForms) {
      const converter = engine.graph();
      const small = converter.mul(converter.constant(noise(...scaleShape)), 1 / 64);
      const { scales } = converter.build({ scales: converter.cast(small, scaleType) }).run({});
      const constants = { values: nibbles([397, 404]), scales };
      if (hasZeroPoints) constants.zeroPoints = nibbles(scaleShape);
      const inputs = Object.keys(constants);
      const nodes = [{ op: "DequantizeLinear", inputs, outputs: ["weights"], attributes }];
      const outputs = { weights: [scaleType, [397, 404]] };

      const g = engine.graph(writeOnnx({ nodes, constants, inputs: {}, outputs, opset: 21 }));
      const weights = g.cast(g.value("weights"), "float32");
      const shift = g.parameter("shift", { shape: [397], init: "zeros" });
      const x = g.add(g.input("x", { shape: ["rows", 397] }), shift);
      const y = g.matmul(g.tanh(g.matmul(x, weights)), g.transpose(weights));
      const loss = g.reduceMean(g.mul(y, y));
      const plain = g.build({ y, gradient: g.gradients(loss, [shift])[0] });
      const optimizer = { kind: "sgd", learningRate: 1 };
      const trainer = g.trainer({ loss, parameters: [shift], optimizer });
      const feeds = { x: noise(7, 397) };
      const expected = plain.run(feeds);
      const { steps } = trainer.profile(feeds);
      assert.equal(steps.filter(({ kernel }) => kernel === "UnpackedMatMul").length, 4);
      assertClose(trainer.evaluate(feeds, { y }).y.data, expected.y.data, 0, 2e-4);
      assert.deepEqual(trainer.evaluate({ x: noise(0, 397) }, { y }).y.shape, [0, 397]);
      trainer.step(feeds);
      const gradient = trainer.weights().shift.data.map((moved) => -moved);
      assertClose(gradient, expected.gradient.data, 1e-4, 1e-5);
    }
  });
}

test("a float table that is also the head exists once", async (t) => {
  const engine = await ownEngine(t);
  const g = engine.graph();
  const [words, width] = [16384, 256];
  const data = Float32Array.from({ length: words * width }, (_, i) => Math.sin(i) / 16);
  const table = g.constant(floats([words, width], data));
  const labels = g.input("labels", { type: "int64", shape: ["rows"] });
  const mixer = g.parameter("mixer", { shape: [width, width], init: "lecun" });
  const x = g.add(quantizedRows(g, width), g.op("Gather", [table, labels]));
  const logits = g.matmul(g.matmul(x, mixer), g.transpose(table));
  const loss = g.softmaxCrossEntropy(logits, labels);
  const trainer = g.trainer({ loss, optimizer: { kind: "adam" } });
  const feeds = { ...firstRows(8), labels: firstRows(8).ids };
  const first = trainer.step(feeds);
  assert.ok(trainer.step(feeds) < first);
  trainer.evaluate(feeds, { logits });
  trainer.build({ logits }).run(feeds);
  assert.ok(engine.info.heapBytes < 1.75 * data.byteLength, `${engine.info.heapBytes}`);
});

test("a product by dequantized weights and its gradient read one copy", async (t) => {
  const g = (await ownEngine(t)).graph();
  const data = Int8Array.from({ length: 512 * 1024 }, (_, i) => i % 251);
  const stored = [{ type: "int8", shape: [512, 1024], data }, noise(512, 32)];
  const weights = g.op(
    "DequantizeLinear",
    stored.map((tensor) => g.constant(tensor)),
    { block_size: 32 },
  );
  const x = g.parameter("x", { shape: [2, 1024], init: "normal" });
  const loss = g.reduceSum(g.tanh(g.matmul(x, g.transpose(weights))));
  const { weightBytes } = g.trainer({ loss, optimizer: { kind: "sgd" } }).profile({});
  assert.ok(weightBytes < 1.3 * data.length, `${weightBytes}`);
});

test("a profile counts the weights that products share once", async (t) => {
  const g = (await ownEngine(t)).graph();
  const matrix = noise(256, 256);
  const x = g.input("x", { shape: [1, 256] });
  const y = g.matmul(g.tanh(g.matmul(x, g.constant(matrix))), g.constant(matrix));
  const { weightBytes } = g.build({ y }).profile({ x: noise(1, 256) });
  assert.ok(weightBytes < 1.1 * matrix.data.byteLength, `${weightBytes}`);
});

test("the models of one graph share their packed weights, and outlive each other", async (t) => {
  const engine = await ownEngine(t);
  const g = engine.graph();
  const matrix = noise(1024, 1024);
  const product = g.matmul(g.input("x", { shape: [1, 1024] }), g.constant(matrix));
  const y = g.add(product, g.parameter("shift", { shape: [1024], init: "ones" }));
  const trainer = g.trainer({ loss: g.reduceSum(y), optimizer: { kind: "sgd", learningRate: 1 } });
  const feeds = { x: noise(1, 1024) };
  const before = engine.info.heapBytes;
  const models = [0, 1, 2, 3, 4, 5].map(() => {
    const model = trainer.build({ y });
    trainer.step(feeds);
    return model;
  });
  assert.ok(engine.info.heapBytes - before < 2 * matrix.data.byteLength);
  const start = g.build({ y }).run(feeds).y.data;
  trainer.dispose();
  g.dispose();
  models.forEach((model, steps) => {
    const expected = start.map((value) => value - steps);
    assertClose(model.run(feeds).y.data, expected, 0, 1e-4);
    model.dispose();
  });
});
