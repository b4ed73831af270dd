// The tests that every quantized language model must pass.
import assert from "node:assert/strict";
import { test } from "node:test";
import { compareOutputs } from "../models/compare.mjs";
import { cacheAsState, newSequence, topToken, withCacheByHand } from "../models/decoding.mjs";
import { openInFourlane, openInOnnxRuntime, withModel } from "./engines.mjs";
import { argmax, unstack } from "./tensors.mjs";

const prompts = [
  "The old lighthouse keeper opened the door and",
  "Water boils at a lower temperature on a mountain, because",
  "def is_prime(n):\n    if n < 2:\n        return",
  "Monday, Tuesday, Wednesday,",
  "To make bread, mix flour, water, salt and yeast. Knead the dough for ten minutes, cover it " +
    "with a cloth, and leave it in a warm place until it has doubled in size. Then",
];
const tokensAdded = 10;

const byHand = ({ inputs, run }) => newSequence(withCacheByHand(inputs, run));

/** Returns each run of a greedy continuation, as `{ tokens, logits }`. */
async function continuation(sequence, prompt) {
  const runs = [];
  for (let tokens = prompt; runs.length <= tokensAdded; tokens = [topToken(runs.at(-1).logits)]) {
    runs.push({ tokens, logits: await sequence(tokens) });
  }
  return runs;
}

/** For each position, by how much `expected` prefers its top token to that of `actual`. */
function shortfalls(actual, expected) {
  assert.deepEqual(actual.shape, expected.shape);
  const [ours, theirs] = [actual, expected].map((logits) => unstack(unstack(logits)[0]));
  return theirs.map((row, i) => row.data[argmax(row)] - row.data[argmax(ours[i])]);
}

/** Two tokens nearly tie if onnxruntime's logits for them are within `margin`. */
export function testLanguageModel(name, { path, tokenizer, margin }) {
  const encoded = prompts.map((prompt) => tokenizer.encode(prompt).ids);

  test(`${name} has onnxruntime's top token, but for ties within ${margin}`, async (t) => {
    const texts = [];
    await withModel(openInOnnxRuntime, path, async (model) => {
      for (const prompt of encoded) texts.push(await continuation(byHand(model), prompt));
    });
    const gaps = [];
    await withModel(openInFourlane, path, async (model) => {
      for (const runs of texts) {
        const sequence = byHand(model);
        for (const run of runs) gaps.push(...shortfalls(await sequence(run.tokens), run.logits));
      }
    });
    const same = gaps.filter((gap) => gap === 0).length;
    const widest = Math.max(...gaps);
    const figures = `the same on ${same} of ${gaps.length} prefixes; widest gap: ${widest.toFixed(3)}`;
    t.diagnostic(figures);
    assert.ok(widest <= margin, figures);
  });

  test(`${name} gives the same logits with its cache in the engine`, () =>
    withModel(openInFourlane, path, async (model) => {
      const decoder = model.stateful(cacheAsState(model.inputs));
      // The longest first, so that a reset has something to forget.
      for (const prompt of [encoded.at(-1), encoded[0]]) {
        const sequence = newSequence((feeds) => decoder.run(feeds));
        for (const { tokens, logits } of await continuation(byHand(model), prompt)) {
          compareOutputs({ logits: await sequence(tokens) }, { logits }, 1e-5);
        }
        decoder.reset();
      }
    }));
}
