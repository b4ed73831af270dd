// Writes models with their trained adapters, and recurrent layers with their trained weights.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { noise } from "../models/inputs.mjs";
import { nextTokenFeeds, nextTokenLoss } from "../models/next_token.mjs";
import { assertClose, startEngine } from "../support/engine.mjs";
import { vocabularySize } from "../support/language_models.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { generatorFor, readAll } from "../text/helpers.mjs";
import { checkInBothEngines, decoderForms } from "./decoders.mjs";
import { checkExport, parameter, trainHead } from "./trained.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const text = "fourlane";
const tokens = [...Buffer.from(text)];

function trainerOf(g, learningRate = 0.01) {
  const loss = nextTokenLoss(g, vocabularySize);
  return g.trainer({ loss, optimizer: { kind: "adamw", learningRate } });
}

/** Teaches a decoder the text. */
function taught(bytes) {
  const g = engine.graph(bytes);
  g.lora({ rank: 4, alpha: 8 });
  const trainer = trainerOf(g);
  const feeds = nextTokenFeeds(trainer.inputs, tokens);
  const losses = Array.from({ length: 15 }, () => trainer.step(feeds));
  assert.ok(losses.at(-1) < losses[0] / 10, `${losses}`);
  return { trainer, feeds, logits: g.value("logits") };
}

for (const options of decoderForms) {
  test(`a decoder with ${JSON.stringify(options)} is written with its adapters`, async (t) => {
    const { bytes, files } = tinyLlama(options);
    const { trainer, feeds, logits } = taught(bytes);
    const { labels, ...prompt } = feeds;
    const written = trainer.toOnnx();
    assert.ok(written.length < 1.2 * bytes.length + trainer.saveAdapter().length);
    await checkInBothEngines(engine, written, prompt, trainer.build().run(prompt));
    const expected = trainer.evaluate(prompt, { logits });
    await checkInBothEngines(engine, trainer.toOnnx({ logits }), prompt, expected);

    const chat = await generatorFor(t, { ...files, "onnx/model.onnx": written });
    const reply = await readAll(chat.generate(text[0], { maxTokens: 7, temperature: 0 }));
    assert.equal(reply.text, text.slice(1));
  });
}

test("the adapters of a written model train on, and nothing else does", () => {
  const { trainer, feeds } = taught(tinyLlama().bytes);
  const again = trainerOf(engine.graph(trainer.toOnnx()), 1e-3);
  assert.deepEqual(again.parameters.toSorted(), trainer.parameters.toSorted());
  const first = again.step(feeds);
  assertClose([first], trainer.evaluate(feeds).loss.data, 1e-4);
  assert.ok(again.step(feeds) < first);
});

test("adapters on Gemm and on a convolution are standard operators", async (t) => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 4, 3, 3] });
  const mapped = g.relu(g.conv2d(x, g.constant(noise(6, 4, 1, 1)), { strides: [2, 2] }));
  const features = g.gemm(g.reshape(mapped, [-1, 24]), g.constant(noise(5, 24)), {
    bTranspose: true,
  });
  assert.equal(g.lora({ rank: 2, alpha: 1 }).length, 4);
  const { trainer, logits } = trainHead(g, features, 5, { x: noise(3, 4, 3, 3) }, [2, 0, 1]);
  await checkExport(t, trainer, { logits }, { x: noise(5, 4, 3, 3) });
});

for (const [op, gates] of Object.entries({ LSTM: 4, GRU: 3, RNN: 1 })) {
  test(`a trained ${op} exports`, async (t) => {
    const g = engine.graph();
    const x = g.input("x", { shape: ["length", "batch", 3] });
    const weights = [parameter(g, "w", 2, gates * 4, 3), parameter(g, "r", 2, gates * 4, 4)];
    const inputs = [x, ...weights, parameter(g, "b", 2, gates * 8)];
    const attributes = { hidden_size: 4, direction: "bidirectional" };
    const [, last] = g.op(op, inputs, attributes, { outputs: 2 });
    const features = g.reduceSum(last, { axes: [0] });
    const { trainer, logits } = trainHead(g, features, 4, { x: noise(5, 3, 3) }, [2, 0, 1]);
    assert.deepEqual(trainer.parameters.slice(0, 3), ["w", "r", "b"]);
    await checkExport(t, trainer, { logits }, { x: noise(7, 2, 3) });
  });
}
