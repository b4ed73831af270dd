// A step drops activations and computes them again, where they would take much memory.
import assert from "node:assert/strict";
import { test } from "node:test";
import { floats, integers, noise } from "../models/inputs.mjs";
import { assertClose, startEngine } from "../support/engine.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { adaptedModel, tokenFeeds } from "../support/training_heap.mjs";

async function ownEngine(t) {
  const engine = await startEngine();
  t.after(() => engine.dispose());
  return engine;
}

const recomputed = (profile) => profile.steps.filter(({ opType }) => / recomputed$/.test(opType));

test("a float model recomputes only the activations that pass its budget", async (t) => {
  const engine = await ownEngine(t);
  const g = engine.graph();
  let x = g.input("x", { shape: ["batch", 16] });
  const weights = (name, ...shape) => g.parameter(name, { shape, init: "lecun" });
  for (let i = 0; i < 24; i++) {
    const wide = g.matmul(
      g.op("LayerNormalization", [x, weights(`norm ${i}`, 16)]),
      weights(`up ${i}`, 16, 64),
    );
    x = g.add(x, g.matmul(g.mul(g.tanh(wide), wide), weights(`down ${i}`, 64, 16)));
  }
  const loss = g.reduceMean(g.mul(x, x));
  const start = () => g.trainer({ loss, optimizer: { kind: "sgd", learningRate: 1 } });
  // Copies of 64 rows have the gradients of those rows.
  const copies = (count) => ({
    x: floats(
      [64 * count, 16],
      Float32Array.from({ length: 1024 * count }, (_, i) => Math.sin(i % 1024)),
    ),
  });
  const [small, large] = [start(), start()];
  assert.deepEqual(recomputed(small.profile(copies(1))), []);
  assertClose([large.step(copies(256))], [small.step(copies(1))], 1e-5);
  const expected = small.weights();
  for (const [name, { data }] of Object.entries(large.weights()))
    assertClose(data, expected[name].data, 1e-3, 1e-4);
  // All activations together have 350 MB.
  assert.ok(engine.info.heapBytes < 200e6, `${engine.info.heapBytes}`);
});

/**
 * Trains twice. The budget grows with the quantized weights, so the second time a large product,
 * which adds only zeros to the loss, keeps the step from recomputing.
 */
function assertSameBits(g, loss, feedsOf) {
  const [K, N] = [4096, 8192];
  const weights = g.constant({
    type: "uint8",
    shape: [N, K / 32, 32],
    data: new Uint8Array(K * N),
  });
  const scales = g.constant({ shape: [(K * N) / 32], data: new Float32Array((K * N) / 32) });
  const row = g.parameter("row", { shape: [1, K], init: "zeros" });
  const attributes = { K, N, bits: 8, block_size: 32 };
  const ballast = g.op("com.microsoft.MatMulNBits", [row, weights, scales], attributes);
  const [lean, plain] = [g.mul(row, row), ballast].map((zeros) => {
    const total = g.add(loss, g.reduceSum(zeros));
    const trainer = g.trainer({ loss: total, optimizer: { kind: "adamw" } });
    const feeds = (length) => feedsOf(trainer.inputs, length);
    const losses = [24, 3, 17].map((length) => trainer.step(feeds(length)));
    return { losses, checkpoint: trainer.save(), profile: trainer.profile(feeds(24)) };
  });
  assert.deepEqual(recomputed(plain.profile), []);
  assert.ok(recomputed(lean.profile).length > 0);
  assert.deepEqual(lean.losses, plain.losses);
  assert.ok(Buffer.from(lean.checkpoint).equals(plain.checkpoint));
  return recomputed(lean.profile);
}

for (const settings of [
  {},
  { type: "float16", rotatesInAttention: true, isPacked: true },
  { weights: "DequantizeLinear", hasZeroPoints: true },
]) {
  test(`recomputing changes no bit of a Llama with ${JSON.stringify(settings)}`, async (t) => {
    const { g, loss } = adaptedModel(
      await ownEngine(t),
      tinyLlama({ ...settings, layers: 4 }).bytes,
    );
    assertSameBits(g, loss, tokenFeeds);
  });
}

test("noise, fused nodes and several outputs are replayed, and frozen layers are not", async (t) => {
  const g = (await ownEngine(t)).graph();
  const data = Int8Array.from(noise(64, 64).data, (value) => 50 * value);
  const quantized = g.constant({ type: "int8", shape: [64, 64], data });
  const product = (x) =>
    g.matmul(x, g.op("DequantizeLinear", [quantized, g.constant("float32", 1 / 256)]));
  let x = g.op("Cos", [product(g.input("x", { shape: ["rows", 64] }))]);
  for (let i = 0; i < 8; i++) {
    const scaled = g.mul(x, g.parameter(`scale ${i}`, { shape: [64], init: "ones" }));
    const noisy = g.add(g.dropout(product(scaled)), g.op("RandomNormalLike", [x], { scale: 0.1 }));
    const [left, right] = g.op(
      "Split",
      [g.tanh(g.neg(noisy))],
      { axis: 1, num_outputs: 2 },
      { outputs: 2 },
    );
    const [largest] = g.op("TopK", [right, g.constant(integers([1], [32]))], {}, { outputs: 2 });
    x = g.add(x, g.op("Concat", [g.mul(left, largest), g.sin(left)], { axis: 1 }));
  }
  const steps = assertSameBits(g, g.reduceMean(g.mul(x, x)), (_, rows) => ({ x: noise(rows, 64) }));
  const operators = new Set(steps.map(({ opType }) => opType.split(" ")[0]));
  const expected = ["Dropout", "TopK", "Split", "Cos"].map((name) => operators.has(name));
  assert.deepEqual(expected, [true, true, true, false]);
});
