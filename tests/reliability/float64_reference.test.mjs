import assert from "node:assert/strict";
import { after, test } from "node:test";
import { floats, noise } from "../models/inputs.mjs";
import { startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { assertWithinRounding, float64Reference } from "./float64_reference.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const feeds = { x: noise(16, 8) };

/** Normalizes rows that lie within 1e-5 of `offset`, which changes nothing but the rounding. */
function normalization({ offset, epsilon = 0.05 }) {
  return writeOnnx({
    inputs: { x: ["float32", feeds.x.shape] },
    outputs: { y: ["float32"] },
    constants: {
      spread: floats([], Float32Array.of(1e-5)),
      offset: floats([], Float32Array.of(offset)),
      gain: floats([8], new Float32Array(8).fill(1)),
    },
    nodes: [
      { op: "Mul", inputs: ["x", "spread"], outputs: ["narrow"] },
      { op: "Add", inputs: ["narrow", "offset"], outputs: ["rows"] },
      {
        op: "LayerNormalization",
        inputs: ["rows", "gain"],
        outputs: ["y"],
        attributes: { epsilon: { float: epsilon } },
      },
    ],
  });
}

const run = (bytes) => engine.loadSync(bytes).run(feeds).y;

function withError({ shape, data }, error) {
  return floats(
    shape,
    data.map((value, i) => (i === 77 ? value + error : value)),
  );
}

test("where a model magnifies rounding, the bound allows that, and no more", async (t) => {
  const bytes = normalization({ offset: 1 });
  const { y: expected } = await float64Reference(t, bytes, feeds);
  const y = run(bytes);
  assertWithinRounding(y, expected);
  for (const error of [3e-6, NaN]) {
    assert.throws(() => assertWithinRounding(withError(y, error), expected), /77/);
  }
});

test("where it does not, an output of the same range has a far smaller bound", async (t) => {
  const bytes = normalization({ offset: 0 });
  const { y: expected } = await float64Reference(t, bytes, feeds);
  const y = run(bytes);
  assertWithinRounding(y, expected);
  assert.throws(() => assertWithinRounding(withError(y, 1e-10), expected), /77/);
  const withWrongEpsilon = run(normalization({ offset: 0, epsilon: 0.05001 }));
  assert.throws(() => assertWithinRounding(withWrongEpsilon, expected), assert.AssertionError);
});
