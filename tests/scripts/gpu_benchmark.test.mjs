import assert from "node:assert/strict";
import { test } from "node:test";
import { readGpuOptions } from "../../bench/gpu/command_line.mjs";
import { captured, ours, peer } from "../../bench/gpu/names.mjs";
import { gpuTables, hasFailed } from "../../bench/gpu/tables.mjs";

/** @param {string[]} args */
const read = (...args) => readGpuOptions(args, "the usage");

/** @param {number} count */
const calls = (count) => ({
  dispatches: 10 * count,
  submits: count,
  readbacks: 1,
  buffers: count - 1,
  bindGroups: 10 * (count - 1),
  pipelines: 0,
  liveBytes: 0,
});

const raced = {
  name: "Net",
  times: { [ours]: 2, [peer]: 3 },
  counts: { [ours]: calls(1), [peer]: calls(2) },
  remarks: {},
  failures: { [captured]: "no\n\u001b[2Jcapture" },
};

test("the GPU benchmark chooses models by a part of a title or of a file's name", () => {
  const chosen = read("RESNET", "smollm2_gqa").chosen.map(({ model }) => model);
  assert.deepEqual(chosen, ["resnet18", "smollm2_gqa"]);
  assert.throws(() => read("resnet", "vgg"), /no model matches "vgg"/);
  assert.throws(() => read("--rounds", "0"), /--rounds takes a positive count/);
  assert.throws(() => read("--threads", "2"), /--threads.*\nusage: the usage/s);
});

test("its tables give the speed-up, the counts, and each failure as one line of text", () => {
  const lines = gpuTables([raced]).split("\n");
  for (const line of [
    "| Net | 2.00 ms | 3.00 ms | 1.50x |",
    "| Net | 10 / 20 / - | 1 / 2 / - | 1 / 1 / - | 0 / 1 / - | 0 / 10 / - |",
    "- Net: With graph capture failed: no [2Jcapture",
  ])
    assert.ok(lines.includes(line), line);
  assert.equal(hasFailed(raced), false);
});

test("a case that Fourlane fails has no speed-up, and fails the benchmark", () => {
  const failed = { ...raced, times: { [peer]: 3 }, failures: { [ours]: "wrong" } };
  assert.doesNotMatch(gpuTables([failed]), /Speed-up/);
  assert.equal(hasFailed(failed), true);
});
