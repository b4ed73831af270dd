import assert from "node:assert/strict";
import { test } from "node:test";
import { error, startEngine } from "../support/engine.mjs";
import { tableModel, transformer } from "../support/language_models.mjs";
import { generatorFor, readAll } from "./helpers.mjs";
import { answersOf, byHeart, learned, lessons, llama } from "./tuning.mjs";

const endless = { epochs: 10 ** 6 };

/** Resolves, with the promise of `fineTune` in a list, once that has taken a step. */
function started(chat, options) {
  return new Promise((resolve, reject) => {
    const onProgress = () => resolve([tuning]);
    const tuning = chat.fineTune(lessons, { ...endless, ...options, onProgress });
    tuning.catch(reject);
  });
}

for (const worker of [false, true]) {
  test(`a generator learns its examples, with worker: ${worker}`, async (t) => {
    const chat = await generatorFor(t, llama.files, { worker });
    const before = await answersOf(chat);
    assert.equal(chat.hasAdapter, false);
    const reports = [];
    const onProgress = (progress) => reports.push(progress);
    const { loss, steps } = await chat.fineTune(lessons, { ...byHeart, batchSize: 1, onProgress });
    assert.deepEqual(
      reports.map(({ loss: _, ...counts }) => counts),
      Array.from({ length: 120 }, (_, i) => ({ step: i + 1, steps, epoch: (i >> 1) + 1 })),
    );
    assert.equal(loss, (reports[118].loss + reports[119].loss) / 2);
    assert.deepEqual([chat.hasAdapter, await answersOf(chat)], [true, learned]);

    await chat.setAdapter(null);
    assert.deepEqual([chat.hasAdapter, await answersOf(chat)], [false, before]);
  });

  test(`dispose ends the training, with worker: ${worker}`, async (t) => {
    const chat = await generatorFor(t, llama.files, { worker });
    const [tuning] = await started(chat);
    chat.dispose();
    await assert.rejects(tuning, error("disposed"));
    await assert.rejects(chat.fineTune(lessons), error("disposed"));
    await assert.rejects(chat.setAdapter(null), error("disposed"));
  });
}

test("the seed decides the adapter, and a second call goes on from the first", async (t) => {
  const chat = await generatorFor(t, llama.files);
  const options = { batchSize: 1, epochs: 4, rank: 4, targets: ["q_proj", /down/] };
  const adapters = [];
  for (const seed of [1, 2, 1])
    adapters.push(await chat.fineTune(lessons, { ...options, seed, resume: false }));
  assert.deepEqual(adapters[2], adapters[0]);
  assert.notDeepEqual(adapters[1].adapter, adapters[0].adapter);
  assert.ok((await chat.fineTune(lessons, { ...options, seed: 1 })).loss < adapters[0].loss);
  for (const other of [{ rank: 8 }, { targets: "q_proj" }]) {
    const message = new RegExp(`another value of ${Object.keys(other)}.*resume: false`);
    await assert.rejects(chat.fineTune(lessons, other), error("badInput", message));
  }
});

test("a stop changes nothing, and its error has the steps so far", async (t) => {
  const chat = await generatorFor(t, llama.files);
  const before = await answersOf(chat);
  const controller = new AbortController();
  let last;
  function onProgress({ step }) {
    last = step;
    if (step === 55) controller.abort();
  }
  const options = { ...byHeart, onProgress, signal: controller.signal };
  const stop = await chat.fineTune(lessons, options).catch((thrown) => thrown);
  error("aborted")(stop);
  assert.deepEqual([chat.hasAdapter, await answersOf(chat), last], [false, before, 55]);
  await chat.setAdapter(stop.adapter);
  assert.deepEqual(await answersOf(chat), learned);
  await assert.rejects(chat.fineTune(lessons, options), error("aborted"));
});

test("during training it answers as before, and takes no other change", async (t) => {
  const chat = await generatorFor(t, llama.files);
  const before = await answersOf(chat);
  const controller = new AbortController();
  const [tuning] = await started(chat, { signal: controller.signal });
  assert.deepEqual(await answersOf(chat), before);
  await assert.rejects(chat.setAdapter(null), error("badInput", /being fine-tuned/));
  await assert.rejects(chat.fineTune(lessons), error("badInput", /being fine-tuned/));
  controller.abort();
  const again = chat.fineTune(lessons);
  await assert.rejects(tuning, error("aborted"));
  assert.equal((await again).steps, 10);
});

test("calls take effect in the order in which they are made", async (t) => {
  const chat = await generatorFor(t, llama.files);
  const tuning = chat.fineTune(lessons, byHeart);
  await assert.rejects(chat.setAdapter(null), error("badInput", /being fine-tuned/));
  const { adapter } = await tuning;
  await chat.setAdapter(null);
  const [, { loss }] = await Promise.all([
    chat.setAdapter(adapter),
    chat.fineTune(lessons, { epochs: 1 }),
  ]);
  assert.ok(loss < 1, `${loss}`);
});

test("a stop after the last step, while a generation is in the way, changes nothing", async (t) => {
  const config = { ...transformer()["config.json"], max_position_embeddings: undefined };
  const files = { ...transformer({ hasPositions: false }), "config.json": config };
  const chat = await generatorFor(t, files);
  const [training, writing] = [new AbortController(), new AbortController()];
  let pieces;
  function onProgress() {
    pieces = chat.generate("a", { signal: writing.signal })[Symbol.asyncIterator]();
    pieces.next().then(() => training.abort());
  }
  const options = { epochs: 1, onProgress, signal: training.signal };
  const stop = await chat.fineTune(lessons, options).catch((thrown) => thrown);
  error("aborted")(stop);
  writing.abort();
  await readAll(chat.generate("a", { maxTokens: 1 }));
  assert.deepEqual([chat.hasAdapter, stop.adapter.length > 0], [false, true]);
});

test("after a failure the generator is as it was", async (t) => {
  const chat = await generatorFor(t, llama.files, { maxMemoryBytes: 2 ** 25 });
  const before = await answersOf(chat);
  const mine = new Error("mine");
  function onProgress() {
    throw mine;
  }
  await assert.rejects(chat.fineTune(lessons, { rank: 8192 }), error("outOfMemory"));
  await assert.rejects(chat.fineTune(lessons, { learningRate: 1e29 }), error("notFinite"));
  await assert.rejects(chat.fineTune(lessons, { targets: "none" }), /q_proj/);
  await assert.rejects(chat.fineTune(lessons, { onProgress }), mine);
  assert.deepEqual([chat.hasAdapter, await answersOf(chat)], [false, before]);
});

test("a model with nothing to adapt is refused", async (t) => {
  const chat = await generatorFor(t, tableModel(Array(40).fill(Array(260).fill(0))));
  await assert.rejects(chat.fineTune(lessons), error("unsupported", /cannot be fine-tuned/));
});

test("an export is refused if it lacks the cache's outputs, and is not adapted twice", async (t) => {
  const g = (await startEngine()).graph(llama.bytes);
  t.after(() => g.dispose());
  g.lora();
  const open = (bytes) => generatorFor(t, { ...llama.files, "onnx/model.onnx": bytes });
  await assert.rejects(
    open(g.toOnnx({ logits: g.value("logits") })),
    error("unsupported", /no "present" output for "past_key_values/),
  );
  const chat = await open(g.toOnnx());
  await assert.rejects(chat.fineTune(lessons), error("unsupported", /Load the original file/));
});
