// The cases of tests/peer, on the GPU against the CPU.
import assert from "node:assert/strict";
import { test } from "node:test";
import { peerCases } from "../peer/cases.mjs";
import { runOnCpu } from "../support/engine.mjs";
import { fallbacks, runOnGpu } from "./dawn.mjs";
import { sample } from "./sample.mjs";

const runs = { all: 0, onGpu: 0 };

async function runTested(model) {
  const { result, placement, dispatches } = await runOnGpu(model);
  runs.all++;
  runs.onGpu += fallbacks(placement).length === 0 && dispatches > 0;
  return result;
}

for (const { title, check } of sample(await peerCases(), 23))
  test(title, () => check(runOnCpu, runTested));

test("the GPU did all the work of at least 40% of the runs", (t) => {
  t.diagnostic(`${runs.onGpu} of ${runs.all}`);
  assert.ok(runs.onGpu >= 0.4 * runs.all, `${runs.onGpu} of ${runs.all}`);
});
