// What a run asks of the GPU once its shapes have been seen, and the order of runs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { error } from "../support/engine.mjs";
import { counting, counts, fallbacks, openOnGpu, steadily } from "./dawn.mjs";
import { assertAsOnCpu, dense, imageNetwork, split, textNetwork } from "./small_models.mjs";

for (const [name, { bytes, feeds }] of Object.entries({ dense, imageNetwork, textNetwork })) {
  test(`${name}: a run of new data takes one submit and one read-back, and creates nothing`, async (t) => {
    const model = await openOnGpu(t, bytes);
    await assertAsOnCpu(await model.run(feeds(1)), bytes, feeds(1));
    for (const seed of [2, 3, 4])
      await assertAsOnCpu(await steadily(() => model.run(feeds(seed))), bytes, feeds(seed));
    assert.deepEqual(fallbacks(model.placement), []);
  });
}

test("shapes that take turns are steady too", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const sizes = [2, 300, 7];
  for (const size of [...sizes, ...sizes]) await model.run(dense.feeds(1, size));
  for (const size of sizes) {
    const feeds = dense.feeds(2, size);
    await assertAsOnCpu(await steadily(() => model.run(feeds)), dense.bytes, feeds);
  }
});

test("more shapes than there are plans give right results, in bounded memory", async (t) => {
  const model = await openOnGpu(t, textNetwork.bytes);
  async function sweep(seed) {
    for (let length = 5; length < 30; length++) {
      const feeds = textNetwork.feeds(seed, length);
      await assertAsOnCpu(await model.run(feeds), textNetwork.bytes, feeds);
    }
    return counts.liveBytes;
  }
  await sweep(1);
  const settled = await sweep(2);
  assert.ok((await sweep(3)) <= settled, "the memory grows");
});

test("a second copy of a model compiles no shader", async (t) => {
  const run = async () => (await openOnGpu(t, imageNetwork.bytes)).run(imageNetwork.feeds(1));
  await run();
  assert.equal((await counting(run)).pipelines, 0);
});

test("a run returns only the outputs that are asked for", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const all = await model.run(dense.feeds(1));
  for (const name of ["y", "weights"])
    assert.deepEqual(await model.run(dense.feeds(1), { outputs: [name] }), { [name]: all[name] });
});

test("an input with no elements gives outputs with none", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const { weights } = await model.run(dense.feeds(1, 0));
  assert.deepEqual([weights.shape, weights.data.length], [[0, 8], 0]);
});

test("overlapping runs end in order, each with its own result", async (t) => {
  const models = await Promise.all([dense, split].map(({ bytes }) => openOnGpu(t, bytes)));
  const ended = [[], []];
  const feedsOf = (i) => dense.feeds(i + 1, [200, 2, 3][i % 3]);
  const runs = Array.from({ length: 12 }, async (_, i) => {
    const outputs = await models[i % 2].run(feedsOf(i));
    ended[i % 2].push(i);
    return outputs;
  });
  for (const [i, outputs] of (await Promise.all(runs)).entries())
    await assertAsOnCpu(outputs, [dense, split][i % 2].bytes, feedsOf(i));
  assert.deepEqual(ended, [
    [0, 2, 4, 6, 8, 10],
    [1, 3, 5, 7, 9, 11],
  ]);
});

test("feeds may change as soon as run has returned its promise", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const reused = dense.feeds(1);
  const runs = [1, 2, 3].map((seed) => {
    reused.x.data.set(dense.feeds(seed).x.data);
    return model.run(reused);
  });
  reused.x.data.fill(Number.NaN);
  for (const [i, outputs] of (await Promise.all(runs)).entries())
    await assertAsOnCpu(outputs, dense.bytes, dense.feeds(i + 1));
});

test("a run that is refused does not hold up those behind it", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const [missing, misshapen, good] = [{}, { x: [[1, 2]] }, dense.feeds(1)].map((feeds) =>
    model.run(feeds),
  );
  await Promise.all([
    assert.rejects(missing, error("badInput", /"x" is missing/)),
    assert.rejects(misshapen, error("badShape")),
  ]);
  await assertAsOnCpu(await good, dense.bytes, dense.feeds(1));
});
