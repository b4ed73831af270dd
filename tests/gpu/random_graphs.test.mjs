import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "fourlane";
import { noise } from "../models/inputs.mjs";
import { Judge, randomGraphs } from "../reliability/random_graphs.mjs";
import { runOnCpu } from "../support/engine.mjs";
import { isLong } from "../support/extent.mjs";
import { loadOnGpu, steadily } from "./dawn.mjs";

const count = isLong ? 200 : 5;

test(`${count} random graphs agree with the CPU, and run steadily`, async (t) => {
  const judge = new Judge(t);
  const failures = [];
  for (const [seed, bytes] of (await randomGraphs(t, count)).entries()) {
    const feeds = { x: noise(...(await inspect(bytes)).inputs[0].shape) };
    const model = await loadOnGpu(bytes);
    try {
      const first = await model.run(feeds);
      await judge.compare(bytes, feeds, first, await runOnCpu({ bytes, feeds }));
      assert.deepEqual(model.placement, []);
      // Its buffers now hold the first run's leftovers, and no longer zeros.
      assert.deepEqual(await steadily(() => model.run(feeds)), first);
    } catch (error) {
      failures.push(`graph ${seed}: ${error.message.slice(0, 400)}`);
    } finally {
      model.dispose();
    }
  }
  assert.deepEqual(failures, []);
  judge.conclude(count);
});
