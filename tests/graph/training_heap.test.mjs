// The heap that an int4 model takes to train with adapters.
import assert from "node:assert/strict";
import { test } from "node:test";
import { floats, noise } from "../models/inputs.mjs";
import { startEngine, testedBuild } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { adaptedModel, heapOfTraining, tokenFeeds } from "../support/training_heap.mjs";

/** Residual blocks of two int4 products each, between a float table and a head that is tied to it. */
function residualModel({ blocks, width, words, isDequantized = false }) {
  const constants = { table: noise(words, width) };
  const nodes = [{ op: "Gather", inputs: ["table", "input_ids"], outputs: ["x0"] }];
  const add = (op, inputs, output, attributes) => {
    nodes.push({ op, inputs, outputs: [output], attributes });
    return output;
  };
  function product(name, x, K, N) {
    const data = Uint8Array.from({ length: (K * N) / 2 }, (_, i) => i % 251);
    const inputs = [`${name}.weight`, `${name}.scales`];
    constants[inputs[1]] = floats([K / 32, N], new Float32Array((K * N) / 32).fill(1e-3));
    if (isDequantized) {
      constants[inputs[0]] = { type: "int4", shape: [K, N], data };
      const matrix = add("DequantizeLinear", inputs, `${name}.floats`, { axis: 0, block_size: 32 });
      return add("MatMul", [x, matrix], name);
    }
    constants[inputs[0]] = { type: "uint8", shape: [N, K / 32, 16], data };
    constants[inputs[1]].shape = [(K * N) / 32];
    return add("com.microsoft.MatMulNBits", [x, ...inputs], name, {
      K,
      N,
      bits: 4,
      block_size: 32,
    });
  }
  for (let i = 0; i < blocks; i++) {
    const wide = add("Tanh", [product(`up${i}`, `x${i}`, width, 4 * width)], `tanh${i}`);
    add("Add", [`x${i}`, product(`down${i}`, wide, 4 * width, width)], `x${i + 1}`);
  }
  add("MatMul", [`x${blocks}`, add("Transpose", ["table"], "head")], "logits");
  const tokens = ["batch", "length"];
  const inputs = { input_ids: ["int64", tokens] };
  return writeOnnx({
    nodes,
    constants,
    inputs,
    outputs: { logits: ["float32", [...tokens, words]] },
    opset: 21,
  });
}

test("on a few tokens, the heap is under 3 times the file", async () => {
  const bytes = residualModel({ blocks: 4, width: 512, words: 1024 });
  const { fileBytes, afterAll } = await heapOfTraining(bytes, [8, 5, 7], testedBuild);
  assert.ok(afterAll < 3 * fileBytes, `${afterAll} for ${fileBytes}`);
});

test("4-bit weights behind a DequantizeLinear exist once", async () => {
  const bytes = residualModel({ blocks: 4, width: 512, words: 1024, isDequantized: true });
  const { fileBytes, afterSteps } = await heapOfTraining(bytes, [8], testedBuild);
  assert.ok(afterSteps[0] < 2.2 * fileBytes, `${afterSteps} for ${fileBytes}`);
});

test("longer batches in a step take over the memory of shorter ones", async (t) => {
  const bytes = residualModel({ blocks: 2, width: 256, words: 256 });
  async function heapAfter(lengths) {
    const engine = await startEngine();
    t.after(() => engine.dispose());
    const { g, loss } = adaptedModel(engine, bytes);
    const trainer = g.trainer({ loss, optimizer: { kind: "adamw" } });
    trainer.step(lengths.map((length) => tokenFeeds(trainer.inputs, length)));
    return engine.info.heapBytes;
  }
  const [rising, falling] = [await heapAfter([900, 1000]), await heapAfter([1000, 900])];
  assert.ok(rising < 1.15 * falling, `${rising} against ${falling}`);
});

test("the heap grows slowly with the length, and not with the number of lengths", async () => {
  const bytes = residualModel({ blocks: 24, width: 32, words: 256 });
  const rising = [8, 1400, 1600, 1800, 2048];
  const ragged = await heapOfTraining(bytes, rising, testedBuild);
  const longest = await heapOfTraining(bytes, [2048], testedBuild);
  const sizes = JSON.stringify({ ragged, longest });
  // All activations of 2048 tokens have over 40 MB.
  assert.ok(ragged.afterSteps.at(-1) - ragged.afterSteps[0] < 20e6, sizes);
  // The heap grows by up to 3 MB at a time.
  assert.ok(ragged.afterAll <= longest.afterAll + 6e6, sizes);
});
