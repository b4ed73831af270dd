// Sequences, optionals and maps stay on the CPU, around the nodes that the GPU runs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { floats, node, scoring } from "../support/container_models.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { dispatching, openOnGpu, plainDevice } from "./dawn.mjs";

const list = ["float32", ["n"], "sequence"];
const maybe = ["float32", ["n"], "optional"];
const doubling = writeOnnx({
  inputs: { list, maybe },
  outputs: { longer: list, twice: ["float32"], same: maybe },
  nodes: [
    node("ConcatFromSequence", "list", "joined", { axis: 0 }),
    node("Add", "joined joined", "twice"),
    node("SequenceInsert", "list twice", "longer"),
    node("Identity", "maybe", "same"),
  ],
});

test("containers go in and out, and their feeds are copied at once", async (t) => {
  const model = await openOnGpu(t, doubling);
  const first = Float32Array.of(1, 2);
  const results = await dispatching(() => {
    const running = model.run({ list: [first, [3]], maybe: [5] });
    first.fill(0);
    return running;
  });
  assert.deepEqual(results, {
    longer: [floats(1, 2), floats(3), floats(2, 4, 6)],
    twice: floats(2, 4, 6),
    same: floats(5),
  });
  const { longer, twice, same } = await model.run({ list: [[1]] }, { gpuOutputs: true });
  assert.deepEqual([longer, await twice.read(), same], [[floats(1), floats(2)], floats(2), null]);
  twice.dispose();
});

test("a sequence can be a state", async (t) => {
  const stateful = (await openOnGpu(t, doubling)).stateful({ longer: "list" });
  await stateful.run({ list: [[1]] });
  await stateful.run({});
  assert.deepEqual(await stateful.state("list"), [floats(1), floats(2), floats(2, 4)]);
});

test("ZipMap takes what the GPU has computed", async (t) => {
  const model = await openOnGpu(t, scoring(["a"]));
  const { maps } = await dispatching(() => model.run({ x: [[1], [2]] }));
  assert.deepEqual(maps, [new Map([["a", 2]]), new Map([["a", 4]])]);
});

test("a model that leaves a lost GPU takes its containers along", async (t) => {
  const gpu = await plainDevice();
  const model = await openOnGpu(t, doubling, { device: "auto", gpu });
  gpu.destroy();
  const { longer, same } = await model.run({ list: [[1]], maybe: null });
  assert.deepEqual([model.device, longer, same], ["cpu", [floats(1), floats(2)], null]);
});
