// Gives what a trainer writes to other programs: ONNX's checker, onnxruntime and safetensors.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { meanOfTokens } from "../../examples/fine_tune.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { modelPath } from "../../scripts/lib/models.mjs";
import {
  checkExport,
  checkRewrittenQuantized,
  trainHead,
  trainMlp,
  withinNoiseOf,
} from "../export/trained.mjs";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { noise } from "../models/inputs.mjs";
import { plain, startEngine } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { readTokenizer } from "./exported.mjs";
import { paddedBatch } from "./padded_batch.mjs";
import { argmax, unstack } from "./tensors.mjs";
import { runPython } from "./training.mjs";

const tokenizer = readTokenizer(await hubFolders.trained_files());
const engine = await startEngine();
after(() => engine.dispose());

/** What a head of these weights makes of a MiniLM that runs in onnxruntime. */
async function logitsOn(model, weights, feeds) {
  const encoded = await outputsIn(loadInOnnxRuntime, readFileSync(await modelPath(model)), feeds);
  const g = engine.graph();
  g.input("attention_mask", { type: "int64", shape: feeds.attention_mask.shape });
  g.input("last_hidden_state", { shape: encoded.last_hidden_state.shape });
  const [weight, bias] = ["head.weight", "head.bias"].map((name) => g.constant(weights[name]));
  const head = g.build({ logits: g.add(g.matmul(meanOfTokens(g), weight), bias) });
  return head.run({ ...encoded, attention_mask: feeds.attention_mask });
}

test("a head that was trained on the frozen int8 MiniLM exports", async (t) => {
  const g = engine.graph(readFileSync(await modelPath("minilm_int8")));
  const feeds = paddedBatch(tokenizer, ["Bake the bread.", "The train leaves at noon.", "Rain."]);
  const parameters = ["head.weight", "head.bias"];
  const { trainer, logits } = trainHead(g, meanOfTokens(g), 384, feeds, [2, 0, 1], { parameters });
  const compare = withinNoiseOf(
    await logitsOn("minilm_int8", trainer.weights(), feeds),
    await logitsOn("minilm", trainer.weights(), feeds),
  );
  const results = await checkExport(t, trainer, { logits }, feeds, compare);
  assert.deepEqual(unstack(results.logits).map(argmax), [2, 0, 1]);
  const size = readFileSync(await modelPath("minilm_int8")).length;
  assert.ok(trainer.toOnnx({ logits }).length < 1.05 * size, "the weights must stay in int8");
});

for (const network of ["mobilenet_v2", "resnet18"]) {
  test(`${network} in QDQ form gives the same after toOnnx`, async (t) => {
    const bytes = readFileSync(join(await hubFolders.networks_int8(), network, "qdq.onnx"));
    const floatBytes = readFileSync(await modelPath(network));
    await checkRewrittenQuantized(t, engine, bytes, floatBytes, { input: noise(1, 3, 224, 224) });
  });
}

for (const [kind, more] of Object.entries({ sgd: { momentum: 0.9 }, adam: {}, adamw: {} })) {
  test(`a checkpoint of ${kind} opens with Python's safetensors`, async (t) => {
    const { trainer } = trainMlp(engine, { optimizer: { kind, learningRate: 0.02, ...more } });
    const path = join(temporaryFolder(t, { checkpoint: trainer.save() }), "checkpoint");
    const { metadata, tensors } = JSON.parse(await runPython("read_safetensors", path));
    const { format, version, optimizer } = metadata;
    assert.deepEqual([format, version, optimizer], ["fourlane-checkpoint", "2", kind]);

    const state = Object.keys(tensors).filter((name) => name.startsWith("__optimizer__."));
    assert.ok(state.length >= trainer.parameters.length, `${state}`);
    for (const name of state) delete tensors[name];
    const weights = Object.entries(trainer.weights()).map(([name, each]) => [name, plain(each)]);
    assert.deepEqual(tensors, Object.fromEntries(weights));
  });
}
