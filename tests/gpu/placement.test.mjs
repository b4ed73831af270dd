// Which device does the work, and how the two hand over.
import assert from "node:assert/strict";
import { test } from "node:test";
import { floats, scalar } from "../peer/tensors.mjs";
import { assertClose, error, plain } from "../support/engine.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { counting, dispatching, loadOnGpu, openOnCpu, openOnGpu } from "./dawn.mjs";
import { assertAsOnCpu, dense, imageNetwork, split } from "./small_models.mjs";
import { to, trace } from "./trace.mjs";

const rows = { x: ["float32", ["rows", 8]] };

test("a model says which device it is on", async (t) => {
  for (const device of ["webgpu", "auto"]) {
    const model = await openOnGpu(t, dense.bytes, { device });
    assert.deepEqual([model.device, model.placement], ["webgpu", []]);
    assert.equal(typeof model.gpuDevice.createBuffer, "function");
    await assert.rejects(model.profile(dense.feeds(1)), error("unsupported"));
  }
  for (const device of ["cpu", undefined]) {
    const model = await openOnCpu(t, split.bytes, { device });
    assert.deepEqual([model.device, model.placement], ["cpu", []]);
    assert.deepEqual(model.run(dense.feeds(1)).y.shape, [3, 2]);
  }
});

test("a node with no shader is named, and costs one more submit and read-back", async (t) => {
  const model = await openOnGpu(t, split.bytes);
  const [{ name, opType, reason }, ...others] = model.placement;
  assert.deepEqual([name, opType, others], ["the determinant", "Det", []]);
  assert.match(reason, /shader|operator/);
  await model.run(dense.feeds(1));
  const { result, submits, readbacks, buffers } = await counting(() => model.run(dense.feeds(2)));
  assert.deepEqual({ submits, readbacks, buffers }, { submits: 2, readbacks: 2, buffers: 0 });
  await assertAsOnCpu(result, split.bytes, dense.feeds(2));
  assert.equal(model.placement.length, 1);
});

test("float64 runs on the CPU, in all its digits, and its type is the reason", async (t) => {
  const bytes = trace({ x: ["float64", [2]] }, (op) => ({
    y: op("Add", "x", "x", { name: "sum" }),
  }));
  const model = await openOnGpu(t, bytes);
  const { y } = await model.run({ x: [1 + 2 ** -50, 1e300] });
  assert.deepEqual(plain(y), ["float64", [2], [2 + 2 ** -49, 2e300]]);
  assert.match(model.placement.find(({ name }) => name === "sum").reason, /type/);
});

// WGSL's pow has no answer for a negative base.
test("Pow is right for any base, and is named if the CPU computes it", async (t) => {
  const inputs = { x: ["float32", [3]], power: ["float32", [3]] };
  const bytes = trace(inputs, (op) => ({ y: op("Pow", "x", "power") }));
  const model = await openOnGpu(t, bytes);
  const { result, dispatches } = await counting(() =>
    model.run({ x: [-2, -2, 4], power: [2, 3, 0.5] }),
  );
  assertClose(result.y.data, [4, -8, 2]);
  assert.deepEqual(
    model.placement.map(({ opType }) => opType),
    dispatches > 0 ? [] : ["Pow"],
  );
});

test("int64 keeps its high bits beside work on the GPU", async (t) => {
  const bytes = trace({ x: ["float32", [2]], n: ["int64", [2]] }, (op) => ({
    y: op("Add", op("Cast", op("Mul", "x", 2 ** 40), { to: to.int64 }), "n"),
  }));
  const { y } = await (await openOnGpu(t, bytes)).run({ x: [1, -3], n: [1n, 2n ** 60n] });
  assert.deepEqual([...y.data], [2n ** 40n + 1n, 2n ** 60n - 3n * 2n ** 40n]);
});

test("an If follows a condition that the GPU computes", async (t) => {
  const branch = (op) => ({
    outputs: { result: ["float32"] },
    nodes: [{ op, inputs: ["x"], outputs: ["result"] }],
  });
  const bytes = trace(rows, (op) => {
    const isPositive = op("Greater", op("ReduceSum", "x", { keepdims: 0 }), 0);
    const y = op("If", isPositive, { then_branch: branch("Softmax"), else_branch: branch("Tanh") });
    return { y: op("MatMul", y, floats(8, 5)) };
  });
  const model = await openOnGpu(t, bytes);
  for (const [seed, shift] of [1, -1, -1, 1, -1].entries()) {
    const feeds = dense.feeds(seed + 1);
    feeds.x.data[0] = 30 * shift;
    await assertAsOnCpu(await dispatching(() => model.run(feeds)), bytes, feeds);
  }
});

test("a size may depend on what the GPU computes", async (t) => {
  const bytes = trace(rows, (op) => {
    const y = op("MatMul", "x", floats(8, 8));
    const positive = op("GatherND", y, op("Transpose", op("NonZero", op("Relu", y))));
    return { y: op("Softmax", positive) };
  });
  const model = await openOnGpu(t, bytes);
  for (const seed of [1, 2, 3, 1, 4])
    await assertAsOnCpu(await model.run(dense.feeds(seed)), bytes, dense.feeds(seed));
});

test("a Loop runs on the CPU, within its limit", async (t) => {
  const model = await openOnGpu(t, loopModel, { maxLoopIterations: 100 });
  assert.equal((await model.run({ iterations: scalar("int64", 7) })).count.data[0], 7);
  assert.ok(model.placement.some(({ opType }) => opType === "Loop"));
  await assert.rejects(model.run({ iterations: scalar("int64", 101) }), error("limit"));
});

test("both engines and both builds give the same bits, alone and on threads", async (t) => {
  const feeds = imageNetwork.feeds(1);
  const expected = await (await openOnGpu(t, imageNetwork.bytes)).run(feeds);
  for (const engine of ["lite", "full"]) {
    for (const [simd, threads] of [
      ["simd128", 1],
      [undefined, 2],
    ]) {
      const model = await openOnGpu(t, imageNetwork.bytes, { engine, simd, threads });
      assert.deepEqual(await dispatching(() => model.run(feeds)), expected);
    }
  }
});

test("the CPU's part runs on threads, while the memory grows", async (t) => {
  const model = await openOnGpu(t, split.bytes, { threads: 2 });
  for (const count of [3, 600_000]) {
    const feeds = dense.feeds(1, count);
    await assertAsOnCpu(await dispatching(() => model.run(feeds)), split.bytes, feeds);
  }
});

test("the lite engine refuses what it refuses on the CPU", async () => {
  await assert.rejects(loadOnGpu(split.bytes, { engine: "lite" }), error("unsupported", /Det/));
});
