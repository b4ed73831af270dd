import assert from "node:assert/strict";
import { test } from "node:test";
import { fillIn, hollowOut } from "../../bench/gpu/kit/hollow_model.mjs";
import { floats, integers, noise } from "../models/inputs.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const length = 4096;
const levels = [-0.5, 0.25, 3];
const steps = [-7, 2, 100];

/** @type {Record<string, import("fourlane").PlainTensor>} */
const constants = {
  bias: noise(384),
  large: floats(
    [length],
    Float32Array.from({ length }, (_, i) => levels[i % 3]),
  ),
  indices: integers(
    [length],
    Array.from({ length }, (_, i) => i),
  ),
  quantized: {
    type: "int8",
    shape: [4 * length],
    data: Int8Array.from({ length: 4 * length }, (_, i) => steps[i % 3]),
  },
};

const model = Buffer.from(
  writeOnnx({
    outputs: { y: ["float32"] },
    nodes: [{ op: "Gather", inputs: ["large", "indices"], outputs: ["y"] }],
    constants,
  }),
);

test("the GPU kit drops the large weights of a model, and keeps its biases and indices", () => {
  const { hollow, holes } = hollowOut(model);
  assert.deepEqual(
    holes.map(({ start, length }) => model.subarray(start, start + length)),
    [constants.large, constants.quantized].map(({ data }) => Buffer.from(data.buffer)),
  );
  assert.equal(hollow.length, model.length - 2 * (4 * length - 1024));
});

test("a filled model has the same bytes but for its weights, which take the same values", () => {
  const { hollow, holes } = hollowOut(model);
  const filled = fillIn(hollow, holes);
  assert.deepEqual(fillIn(hollow, holes), filled);
  const [large, quantized] = holes.map(
    ({ start, length }) => new Uint8Array(filled.subarray(start, start + length)).buffer,
  );
  assert.deepEqual(new Set(new Float32Array(large)), new Set(levels));
  assert.deepEqual(new Set(new Int8Array(quantized)), new Set(steps));
  for (const { start, length } of holes) model.copy(filled, start, start, start + length);
  assert.deepEqual(filled, model);
});
