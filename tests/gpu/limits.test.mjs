// Tensors that are larger than a shader may bind.
import assert from "node:assert/strict";
import { test } from "node:test";
import { integers, noise } from "../models/inputs.mjs";
import { floats, uniform } from "../peer/tensors.mjs";
import { startEngine } from "../support/engine.mjs";
import { isLong } from "../support/extent.mjs";
import { dispatching, openOnGpu, plainDevice, steadily } from "./dawn.mjs";
import { deviceWithBindingsOf } from "./faulty_device.mjs";
import { assertAsOnCpu, dense } from "./small_models.mjs";
import { trace } from "./trace.mjs";

const limit = 65_536;

async function assertOnGpuAlone(t, bytes, feeds, gpu) {
  const model = await openOnGpu(t, bytes, { gpu });
  await assertAsOnCpu(await dispatching(() => model.run(feeds)), bytes, feeds);
  assert.deepEqual(model.placement, []);
  await assertAsOnCpu(await steadily(() => model.run(feeds)), bytes, feeds);
}

const rows = floats(3, 96);
const ids = integers([6], [0, 700, 170, 171, -1, 342]);
const codes = (...shape) => uniform("uint8", shape, 0, 256);
const nBits = { K: 96, N: 3001, bits: 4, block_size: 32 };

for (const [title, x, build] of [
  ["MatMul", rows, (op) => op("Relu", op("Add", op("MatMul", "x", floats(96, 701)), floats(701)))],
  ["Gemm", rows, (op) => op("Gemm", "x", floats(701, 96), floats(701), { transB: 1 })],
  ["Gather", ids, (op) => op("Gather", floats(701, 96), "x")],
  [
    "MatMulNBits",
    rows,
    (op) => op("com.microsoft.MatMulNBits", "x", codes(3001, 3, 16), floats(3001, 3), nBits),
  ],
  ["MatMulInteger", codes(3, 96), (op) => op("MatMulInteger", "x", codes(96, 1501))],
]) {
  test(`a weight of ${title} that passes the binding limit is split`, async (t) => {
    const bytes = trace({ x: [x.type, x.shape] }, (op) => ({ y: build(op) }));
    await assertOnGpuAlone(t, bytes, { x }, await deviceWithBindingsOf(t, limit));
  });
}

test("values that pass the binding limit are right, by fallback if need be", async (t) => {
  const model = await openOnGpu(t, dense.bytes, { gpu: await deviceWithBindingsOf(t, limit) });
  for (const count of [3, limit / 32, limit / 32 + 1, limit / 4, 3]) {
    const feeds = dense.feeds(1, count);
    await assertAsOnCpu(await model.run(feeds), dense.bytes, feeds);
  }
});

if (isLong) {
  test("a table of 147 MiB is looked up and multiplied within WebGPU's default limits", async (t) => {
    const engine = await startEngine();
    const g = engine.graph();
    const table = g.constant(noise(50_257, 768));
    const embedded = g.op("Gather", [table, g.input("ids", { type: "int64", shape: [3] })]);
    const bytes = g.toOnnx({ y: g.op("Gemm", [embedded, table], { transB: 1 }) });
    engine.dispose();
    await assertOnGpuAlone(
      t,
      bytes,
      { ids: integers([3], [0, 50_256, 43_691]) },
      await plainDevice(),
    );
  });
}
