import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { error } from "../support/engine.mjs";
import { counts, loadOnGpu, openOnGpu, plainDevice } from "./dawn.mjs";
import { assertAsOnCpu, decoder, dense, split } from "./small_models.mjs";

// The test's own device, because destroying one would hide the buffers that are left on it.
const gpu = await plainDevice();

/** `work` must leave no buffer behind, once the GPU has finished. */
function testFreesAll(title, work) {
  test(title, async (t) => {
    const before = counts.liveBytes;
    await work(t);
    await gpu.queue.onSubmittedWorkDone();
    await nextTurn();
    assert.equal(counts.liveBytes, before);
  });
}

testFreesAll("dispose frees the buffers of every plan", async () => {
  const model = await loadOnGpu(split.bytes, { gpu });
  const before = counts.liveBytes;
  for (const rows of [3, 5000, 40]) await model.run(dense.feeds(1, rows));
  assert.ok(counts.liveBytes > before);
  model.dispose();
  model.dispose();
  await assert.rejects(model.run(dense.feeds(1)), error("disposed"));
});

testFreesAll("dispose frees the states of a model, which end with it", async () => {
  const model = await loadOnGpu(decoder.bytes, { gpu });
  const [first, second] = [model.stateful(decoder.carry), model.stateful(decoder.carry)];
  for (const each of [first, second]) await each.run(decoder.feeds(1, 9));
  first.dispose();
  model.dispose();
  await assert.rejects(second.run(decoder.feeds(1)), error("disposed"));
  await assert.rejects(second.state("pastKeys"), error("disposed"));
});

testFreesAll("the memory of a disposed state serves the next", async () => {
  const model = await loadOnGpu(decoder.bytes, { gpu });
  const sizes = [];
  for (let i = 0; i < 6; i++) {
    const stateful = model.stateful(decoder.carry);
    await stateful.run(decoder.feeds(1, 9));
    stateful.dispose();
    sizes.push(counts.liveBytes);
  }
  model.dispose();
  assert.equal(sizes[5], sizes[1]);
});

testFreesAll("a GPU output outlives its model, and is freed by its own dispose", async () => {
  const model = await loadOnGpu(dense.bytes, { gpu });
  const { y, weights } = await model.run(dense.feeds(1), { gpuOutputs: ["y"] });
  model.dispose();
  await assertAsOnCpu({ y: await y.read(), weights }, dense.bytes, dense.feeds(1));
  y.dispose();
});

testFreesAll("dispose at any moment of a run gives the result or disposed", async () => {
  const feeds = dense.feeds(1);
  let refused = 0;
  for (const turns of [0, 1, 2, 3, 5, 8, 13, 50, 200]) {
    const model = await loadOnGpu(split.bytes, { gpu });
    const runs = Promise.allSettled([model.run(feeds), model.run(feeds)]);
    for (let i = 0; i < turns; i++) await nextTurn();
    model.dispose();
    for (const { value, reason } of await runs) {
      if (value) await assertAsOnCpu(value, split.bytes, feeds);
      else refused += error("disposed")(reason);
    }
  }
  assert.ok(refused > 0, "no run was cut short");
});

testFreesAll("a file that is refused leaves nothing", async () => {
  const truncated = dense.bytes.slice(0, -40);
  await assert.rejects(loadOnGpu(truncated, { gpu }), error("badModel"));
});

test("disposing one model in mid-run leaves another on the same device alone", async (t) => {
  const [doomed, kept] = [await openOnGpu(t, split.bytes), await openOnGpu(t, split.bytes)];
  const runs = Promise.allSettled([doomed.run(dense.feeds(1)), kept.run(dense.feeds(2))]);
  await nextTurn();
  doomed.dispose();
  await assertAsOnCpu((await runs)[1].value, split.bytes, dense.feeds(2));
  await assertAsOnCpu(await kept.run(dense.feeds(3)), split.bytes, dense.feeds(3));
});
