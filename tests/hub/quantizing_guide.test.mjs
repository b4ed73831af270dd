import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "fourlane";
import { hubPython } from "../../scripts/lib/hub_models.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { blocksOf } from "../docs/blocks.mjs";
import { noise } from "../models/inputs.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const given = `import numpy
class Reader:
    batches = iter([{"x": numpy.ones((1, 64), "float32")}])
    def get_next(self): return next(self.batches, None)
calibration_reader = Reader()
`;

test("the code of docs/quantized-models.md makes models that load", async (t) => {
  const product = writeOnnx({
    opset: 21,
    inputs: { x: ["float32", [1, 64]] },
    outputs: { y: ["float32", [1, 8]] },
    constants: { w: noise(64, 8) },
    nodes: [{ op: "MatMul", inputs: ["x", "w"], outputs: ["y"], name: "product" }],
  });
  const cwd = temporaryFolder(t, { "model.onnx": product });
  const code = given + blocksOf("docs/quantized-models.md", "python")[0];
  await capture([await hubPython(), "-c", code], { cwd, env: { ORT_DISABLE_TELEMETRY: "1" } });
  const marks = { dynamic: "MatMulInteger", static: "QuantizeLinear", int4: "MatMulNBits" };
  for (const [file, mark] of Object.entries(marks)) {
    const { error, operators } = await inspect(join(cwd, `${file}.onnx`));
    assert.equal(error, null);
    assert.ok(operators.some(({ name }) => name.endsWith(mark)));
  }
});
