import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const model = fileURLToPath(
  new URL("../data/field-cases/conv_asymmetric_pads_stride2/model.onnx", import.meta.url),
);
const printGraph = (...words) =>
  spawnSync(process.env.FOURLANE_PRINT_GRAPH, words, { encoding: "utf8" });

test("print_graph lists the passes, and prints the graph after the one that is named", () => {
  assert.match(printGraph(model).stdout, /^fuse_epilogues: \d+ nodes$/m);
  assert.doesNotMatch(printGraph(model, "fuse_attention").stdout, /channels-last/);
  assert.match(printGraph(model, "move_channels_last").stdout, /Conv\(.*channels-last/);
});

test("print_graph names a pass or a file that does not exist", () => {
  const unknown = printGraph(model, "fuse_all");
  assert.deepEqual([unknown.status, unknown.stderr], [1, 'no pass is called "fuse_all"\n']);
  assert.equal(printGraph("missing.onnx").stderr, 'cannot open "missing.onnx"\n');
});
