import assert from "node:assert/strict";
import { test } from "node:test";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { counting, loadOnGpu } from "./dawn.mjs";

test("strings stay on the CPU, around nodes that run on the GPU", async () => {
  const model = await loadOnGpu(
    writeOnnx({
      opset: 21,
      inputs: { x: ["string", [2]], past: ["string", [2]] },
      outputs: { y: ["string"] },
      nodes: [
        { op: "Cast", inputs: ["x"], outputs: ["numbers"], attributes: { to: 1 } },
        { op: "Mul", inputs: ["numbers", "numbers"], outputs: ["squares"] },
        { op: "Greater", inputs: ["squares", "numbers"], outputs: ["grows"] },
        { op: "Cast", inputs: ["squares"], outputs: ["numerals"], attributes: { to: 8 } },
        { op: "Where", inputs: ["grows", "numerals", "x"], outputs: ["larger"] },
        { op: "StringConcat", inputs: ["past", "larger"], outputs: ["y"] },
      ],
    }),
  );
  const x = ["3", ".5"];
  const { result, dispatches } = await counting(() =>
    model.run({ x, past: ["a", "b"] }, { gpuOutputs: true }),
  );
  assert.deepEqual(result.y, { type: "string", shape: [2], data: ["a9", "b.5"] });
  assert.ok(dispatches > 0);

  const log = model.stateful({ y: "past" });
  await log.run({ x });
  await log.run({ x });
  assert.deepEqual((await log.state("past")).data, ["99", ".5.5"]);
  model.dispose();
});
