// Gives what a trainer writes to other programs: ONNX's checker, onnxruntime and safetensors.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { meanOfTokens } from "../../examples/fine_tune.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { modelPath } from "../../scripts/lib/models.mjs";
import { int8Tolerance } from "../models/compare.mjs";
import { noise } from "../models/inputs.mjs";
import { assertClose, plain, startEngine } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { readTokenizer } from "./exported.mjs";
import { paddedBatch } from "./padded_batch.mjs";
import { argmax, unstack } from "./tensors.mjs";
import { checkExport, runPython } from "./training.mjs";

const tokenizer = readTokenizer(await hubFolders.trained_files());
const engine = await startEngine();
after(() => engine.dispose());

const int32 = (list) => ({ type: "int32", shape: [list.length], data: Int32Array.from(list) });
const parameter = (g, name, ...shape) => g.parameter(name, { shape, init: "lecun", seed: 1 });

/** Puts a head on the features, and trains it for some steps on one batch. */
function trainHead(g, features, width, feeds, labels, options) {
  const bias = g.parameter("head.bias", { shape: [3], init: "zeros" });
  const logits = g.add(g.matmul(features, parameter(g, "head.weight", width, 3)), bias);
  const loss = g.softmaxCrossEntropy(logits, g.input("labels", { type: "int32", shape: [null] }));
  const trainer = g.trainer({ loss, optimizer: { kind: "adam", learningRate: 0.02 }, ...options });
  const lossNow = () => trainer.evaluate({ ...feeds, labels }).loss.data[0];
  const before = lossNow();
  for (let i = 0; i < 10; i++) trainer.step({ ...feeds, labels });
  assert.ok(lossNow() < before, `the loss went from ${before} to ${lossNow()}`);
  return { trainer, logits };
}

function trainMlp(options) {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 6] });
  const hidden = g.dropout(g.selu(g.matmul(x, parameter(g, "hidden", 6, 8))), {
    ratio: 0.2,
    seed: 1,
  });
  return trainHead(g, hidden, 8, { x: noise(4, 6) }, [0, 1, 2, 1], options);
}

test("an MLP with dropout exports", async (t) => {
  const { trainer, logits } = trainMlp();
  await checkExport(t, trainer, { logits }, { x: noise(7, 6) });
});

test("a CNN exports", async (t) => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 2, 13, 13] });
  const bias = g.parameter("bias", { shape: [8], init: "ones" });
  let y = g.relu(g.conv2d(x, parameter(g, "strided", 8, 2, 3, 3), { bias, strides: [2, 2] }));
  y = g.conv2d(y, parameter(g, "depthwise", 8, 1, 3, 3), { groups: 8, padding: [1, 1, 1, 1] });
  y = g.averagePool2d(g.maxPool2d(y, { windowDimensions: [2, 2], strides: [2, 2] }));
  const { trainer, logits } = trainHead(
    g,
    g.reshape(y, [-1, 8]),
    8,
    { x: noise(3, 2, 13, 13) },
    [2, 0, 1],
  );
  await checkExport(t, trainer, { logits }, { x: noise(5, 2, 13, 13) });
});

for (const mode of ["sum", "average", "sqrt", "first", "last", "max"]) {
  test(`sequence pooling by ${mode} exports, for empty sequences too`, async (t) => {
    const g = engine.graph();
    const ids = g.input("ids", { type: "int32", shape: ["words"] });
    const offsets = g.input("offsets", { type: "int32", shape: ["bounds"] });
    const rows = g.gather(parameter(g, "table", 7, 4), ids);
    const pooled = g.sequencePool(rows, offsets, { mode, padValue: -0.5 });
    const batch = { ids: [0, 1, 2, 3, 4, 1], offsets: [0, 2, 2, 6] };
    const { trainer, logits } = trainHead(g, pooled, 4, batch, [0, 1, 2]);

    const feeds = {
      ids: int32([6, 0, 3, 3, 1, 5, 2, 4]),
      offsets: int32([0, 0, 3, 4, 4, 4, 8, 8]),
    };
    const results = await checkExport(t, trainer, { pooled, logits }, feeds);
    for (const empty of [0, 3, 4, 6]) {
      assertClose(unstack(results.pooled)[empty].data, Array(4).fill(-0.5));
    }
    await checkExport(t, trainer, { logits }, { ids: int32([]), offsets: int32([0, 0, 0]) });
  });
}

test("a head that was trained on the frozen int8 MiniLM exports", async (t) => {
  const g = engine.graph(readFileSync(await modelPath("minilm_int8")));
  const feeds = paddedBatch(tokenizer, ["Bake the bread.", "The train leaves at noon.", "Rain."]);
  const parameters = ["head.weight", "head.bias"];
  const { trainer, logits } = trainHead(g, meanOfTokens(g), 384, feeds, [2, 0, 1], { parameters });
  const results = await checkExport(t, trainer, { logits }, feeds, int8Tolerance);
  assert.deepEqual(unstack(results.logits).map(argmax), [2, 0, 1]);
  const size = readFileSync(await modelPath("minilm_int8")).length;
  assert.ok(trainer.toOnnx({ logits }).length < 1.05 * size, "the weights must stay in int8");
});

for (const [kind, more] of Object.entries({ sgd: { momentum: 0.9 }, adam: {}, adamw: {} })) {
  test(`a checkpoint of ${kind} opens with Python's safetensors`, async (t) => {
    const { trainer } = trainMlp({ optimizer: { kind, learningRate: 0.02, ...more } });
    const path = join(temporaryFolder(t, { checkpoint: trainer.save() }), "checkpoint");
    const { metadata, tensors } = JSON.parse(await runPython("read_safetensors", path));
    const { format, version, optimizer } = metadata;
    assert.deepEqual([format, version, optimizer], ["fourlane-checkpoint", "1", kind]);

    const state = Object.keys(tensors).filter((name) => name.startsWith("__optimizer__."));
    assert.ok(state.length >= trainer.parameters.length, `${state}`);
    for (const name of state) delete tensors[name];
    const weights = Object.entries(trainer.weights()).map(([name, each]) => [name, plain(each)]);
    assert.deepEqual(tensors, Object.fromEntries(weights));
  });
}
