import assert from "node:assert/strict";
import { test } from "node:test";
import { error } from "../support/engine.mjs";
import { tableModel } from "../support/language_models.mjs";
import { generatorFor, readAll } from "./helpers.mjs";

/** A model whose logits are the same after every token. */
const steady = (logits, length = 250) => tableModel(Array(length).fill(logits));

/** By sorting everything, as transformers does. */
function probabilities(logits, { temperature = 1, topK = 50, topP = 1 }) {
  const ids = [...logits.keys()].sort((a, b) => logits[b] - logits[a]).slice(0, topK || undefined);
  const weights = ids.map((id) => Math.exp(logits[id] / temperature));
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const kept = weights.filter((_, i) => i === 0 || sum(weights.slice(0, i)) < topP * sum(weights));
  return new Map(kept.map((weight, i) => [ids[i], weight / sum(kept)]));
}

// Fewer than the end token's id, and in no order.
const logits = Array.from({ length: 200 }, (_, id) => Math.fround(-((id * 73 + 11) % 200) / 60));

for (const options of [
  { temperature: 0.2 },
  { temperature: 1, topK: 0 },
  { topK: 3 },
  { temperature: 0.5, topK: 20, topP: 0.6 },
  { temperature: 0.1, topK: 0, topP: 0.5 },
  { topK: 1000, topP: 0.8 },
  { topP: 0 },
]) {
  test(`draws follow the probabilities of ${JSON.stringify(options)}`, async (t) => {
    const chat = await generatorFor(t, steady(logits));
    const drawn = [];
    for (let seed = 0; seed < 12; seed++)
      drawn.push(...(await readAll(chat.generate(">", { ...options, seed }))).tokens);
    assert.equal(drawn.length, 3000);
    const expected = probabilities(logits, options);
    assert.deepEqual(
      drawn.filter((id) => !expected.has(id)),
      [],
    );
    // Kolmogorov's test, at the level of one in a thousand.
    let gap = 0;
    for (const [id, probability] of expected) {
      const share = drawn.filter((each) => each === id).length / drawn.length;
      assert.ok(share > 0 || probability < 0.004, `token ${id} was never drawn`);
      gap += share - probability;
      assert.ok(Math.abs(gap) < 1.95 / Math.sqrt(drawn.length), `the gap at token ${id} is ${gap}`);
    }
  });
}

test("a seed repeats a text, and nothing else does", async (t) => {
  const chat = await generatorFor(t, steady(logits, 30));
  const draw = async (seed) =>
    (await readAll(chat.generate(">", { temperature: 1, seed }))).tokens.join();
  assert.equal(await draw(7), await draw(7));
  const texts = await Promise.all([0, 1, -1, 2 ** 32, undefined, undefined].map(draw));
  assert.equal(new Set(texts).size, texts.length);
});

test("the repetition penalty counts once for each token, those of the prompt too", async (t) => {
  const row = Array(100).fill(-Infinity);
  const tokensFor = async (values) => {
    const chat = await generatorFor(t, steady(row.toSpliced(97, 3, ...values), 4));
    return (await readAll(chat.generate("a", { repetitionPenalty: 2 }))).text;
  };
  assert.equal(await tokensFor([4, 3, 2.5]), "bcaa");
  assert.equal(await tokensFor([-2, -3, -3.5]), "bcaa");
});

test("of equal logits the first is taken", async (t) => {
  const chat = await generatorFor(t, steady([0, 1, 1, 1, 0], 40));
  assert.deepEqual(new Set((await readAll(chat.generate(">"))).tokens), new Set([1]));
  assert.deepEqual(
    new Set((await readAll(chat.generate(">", { topK: 2, seed: 1 }))).tokens),
    new Set([1, 2]),
  );
});

test("the model's own settings are the defaults", async (t) => {
  const settings = {
    temperature: 0.3,
    top_k: 9,
    top_p: 0.8,
    repetition_penalty: 1.1,
    max_new_tokens: 20,
  };
  const same = { temperature: 0.3, topK: 9, topP: 0.8, repetitionPenalty: 1.1, maxTokens: 20 };
  const tokensFor = async (config, options) => {
    const chat = await generatorFor(t, { ...steady(logits, 30), "generation_config.json": config });
    return (await readAll(chat.generate(">", { seed: 1, ...options }))).tokens;
  };
  assert.deepEqual(await tokensFor({ ...settings, do_sample: true }), await tokensFor({}, same));
  const greedy = await tokensFor({}, { ...same, temperature: 0 });
  assert.deepEqual(await tokensFor(settings), greedy);
  assert.deepEqual(await tokensFor({ ...settings, do_sample: true }, { temperature: 0 }), greedy);
});

test("logits that are no numbers are an error, and no text", async (t) => {
  for (const [row, message] of [
    [[5, NaN, 1], /NaN/],
    [[1, Infinity], /Infinity/],
    [[-Infinity, -Infinity], /all/],
  ]) {
    const chat = await generatorFor(t, steady(row, 2));
    for (const temperature of [0, 1])
      await assert.rejects(
        readAll(chat.generate(">", { temperature })),
        error("notFinite", message),
      );
  }
});
