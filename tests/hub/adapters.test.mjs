// Holds adapters on SmolLM2 in int4 to PEFT, which has the same weights dequantized.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { loadGenerator } from "fourlane/text";
import { hubFolders, hubPython, withPeft } from "../../scripts/lib/hub_models.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { compareOutputs } from "../models/compare.mjs";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { floats } from "../models/inputs.mjs";
import { nextTokenFeeds, nextTokenLoss, promptFeeds } from "../models/next_token.mjs";
import { startEngine, testedBuild } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { readSafetensors, writeSafetensors } from "../support/safetensors.mjs";
import { readTask } from "./exported.mjs";

const [models, runs] = [await hubFolders.smollm2(), await hubFolders.adapters()];
const modelPath = (form) => join(models, form, "onnx", "model_q4.onnx");
const readRun = (form, ...path) => readFileSync(join(runs, form, ...path));
const adapterFile = "adapter_model.safetensors";

const listOf = (values) => ({ logits: floats([values.length], Float32Array.from(values)) });
const afterLastToken = ({ logits }) => listOf(logits.data.subarray(-logits.shape.at(-1)));

function assertSameLogits(t, actual, expected, tolerance = 1e-4) {
  const error = compareOutputs(actual, expected, tolerance);
  t.diagnostic(`largest error: ${error.toExponential(1)} of the range`);
}

async function engineFor(t) {
  const engine = await startEngine();
  t.after(() => engine.dispose());
  return engine;
}

/** The adapters that PEFT starts with. Only the file "plain" has the names of the model's layers. */
function startingAdapter(engine, form, names) {
  const adapter = readRun(form, "start", adapterFile);
  if (form === "plain") return adapter;
  const g = engine.graph(readFileSync(modelPath(form)));
  g.lora();
  const { tensors } = readSafetensors(adapter);
  const renamed = g.parameters.map((name, i) => [name, tensors[names[i]]]);
  g.dispose();
  return writeSafetensors(Object.fromEntries(renamed));
}

async function runInPython(script, ...args) {
  const command = [await hubPython(), `scripts/hub/${script}.py`, ...args];
  return listOf(JSON.parse(await capture(command, { env: await withPeft() })));
}

for (const form of ["plain", "gqa"]) {
  test(`SmolLM2 in int4 (${form}) trains as in PEFT`, async (t) => {
    const { tokens, alpha, learningRate, losses, ...task } = readTask(join(runs, form));
    const engine = await engineFor(t);
    const adapter = startingAdapter(engine, form, task.parameters);
    const g = engine.graph(readFileSync(modelPath(form)));
    const parameters = g.lora({ adapter, alpha });
    const optimizer = { kind: "adamw", learningRate };
    const trainer = g.trainer({ loss: nextTokenLoss(g, 49152), parameters, optimizer });
    const feeds = nextTokenFeeds(trainer.inputs, tokens);

    const errors = losses.map((loss) => Math.abs(trainer.step(feeds) / loss - 1));
    t.diagnostic(`errors of the losses: ${errors.map((each) => each.toExponential(1)).join(", ")}`);
    assert.ok(losses.at(-1) < 0.8 * losses[0], "the losses must move, to prove anything");
    assert.ok(Math.max(...errors) < 1e-3);
    const ours = afterLastToken(trainer.evaluate(feeds, { logits: g.value("logits") }));
    assertSameLogits(t, ours, { logits: task.logits }, 1e-3);
    if (form !== "plain") return;

    await t.test("PEFT opens the saved adapter", async (t) => {
      const folder = temporaryFolder(t, {
        [adapterFile]: trainer.saveAdapter(),
        "adapter_config.json": readRun(form, "start", "adapter_config.json"),
      });
      const prompt = tokens.slice(0, -1).map(String);
      const theirs = await runInPython("run_adapter", modelPath(form), folder, ...prompt);
      assertSameLogits(t, theirs, ours);
    });
  });
}

test("an adapter that PEFT has trained gives its logits", async (t) => {
  const { tokens, alpha, logits } = readTask(join(runs, "plain"));
  const adapter = readRun("plain", "trained", adapterFile);
  const model = await (await engineFor(t)).load(modelPath("plain"), {
    adapter,
    adapterAlpha: alpha,
  });
  const results = model.run(promptFeeds(model.inputs, tokens.slice(0, -1)));
  assertSameLogits(t, afterLastToken(results), { logits });
});

for (const form of ["plain", "gqa", "float_table"]) {
  test(`SmolLM2 in int4 (${form}) is written with its adapters`, async (t) => {
    const { tokens } = readTask(join(runs, "plain"));
    const [engine, source] = [await engineFor(t), readFileSync(modelPath(form))];
    const g = engine.graph(source);
    const parameters = g.lora({ rank: 8 });
    const optimizer = { kind: "adamw", learningRate: 3e-3 };
    const trainer = g.trainer({ loss: nextTokenLoss(g, 49152), parameters, optimizer });
    const feeds = nextTokenFeeds(trainer.inputs, tokens.slice(0, 9));
    const first = trainer.step(feeds);
    for (let i = 0; i < 5; i++) trainer.step(feeds);
    assert.ok(trainer.step(feeds) < first / 10);

    const heap = engine.info.heapBytes;
    const written = trainer.toOnnx();
    const growth = engine.info.heapBytes - heap;
    t.diagnostic(`${source.length} bytes became ${written.length}; the heap grew by ${growth}`);
    assert.ok(growth < 0.2 * source.length);
    assert.ok(written.length < source.length + 1.1 * trainer.saveAdapter().length);

    const { labels, ...prompt } = feeds;
    const ours = trainer.evaluate(prompt, { logits: g.value("logits") });
    const { logits } = await outputsIn(loadInOnnxRuntime, written, prompt);
    assertSameLogits(t, { logits }, ours);

    const companions = ["config.json", "tokenizer.json", "tokenizer_config.json"];
    const folder = temporaryFolder(t, {
      ...Object.fromEntries(companions.map((f) => [f, readFileSync(join(models, form, f))])),
      "model.onnx": written,
    });
    const ids = tokens.slice(0, 8).map(String);
    const native = await runInPython("run_onnx", join(folder, "model.onnx"), ...ids);
    assertSameLogits(t, native, afterLastToken(ours));

    const chat = await loadGenerator(folder, testedBuild);
    t.after(() => chat.dispose());
    const reply = chat.generate("The lighthouse", { maxTokens: 7, temperature: 0 });
    for await (const _ of reply);
    assert.deepEqual([...reply.tokens], tokens.slice(2, 9));
  });
}
