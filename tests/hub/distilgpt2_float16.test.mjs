import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { cacheAsState, newSequence, topToken, withCacheByHand } from "../models/decoding.mjs";
import { openInFourlane, openInOnnxRuntime, withModel } from "./engines.mjs";
import { readTokenizer } from "./exported.mjs";
import { argmax, unstack } from "./tensors.mjs";

const folder = await hubFolders.distilgpt2_float16();
const tokenizer = readTokenizer(folder);
const prompts = [
  "The old lighthouse keeper opened the door and looked out at the grey sea",
  "Water boils at a lower temperature on a mountain, because the air is thinner",
  "Monday, Tuesday, Wednesday, Thursday and Friday are the days on which we work",
].map((prompt) => tokenizer.encode(prompt).ids);
const tokensAdded = 8;

/** The top token at each position of each prompt, and of its greedy continuation. */
async function topTokens(startSequence) {
  const lists = [];
  for (const prompt of prompts) {
    const sequence = startSequence();
    const tops = unstack(unstack(await sequence(prompt))[0]).map(argmax);
    for (let i = 0; i < tokensAdded; i++) tops.push(topToken(await sequence(tops.slice(-1))));
    lists.push(tops);
  }
  return lists;
}

for (const cache of ["float32", "float16"]) {
  const path = join(folder, `${cache}_cache.onnx`);

  test(`distilgpt2 in float16, with a ${cache} cache, has onnxruntime's top tokens`, async (t) => {
    const byHand = ({ inputs, run }) => topTokens(() => newSequence(withCacheByHand(inputs, run)));
    const expected = await withModel(openInOnnxRuntime, path, byHand);
    await withModel(openInFourlane, path, async (model) => {
      assert.deepEqual(await byHand(model), expected);
      const decoder = model.stateful(cacheAsState(model.inputs));
      const inEngine = await topTokens(() => {
        decoder.reset();
        return newSequence((feeds) => decoder.run(feeds));
      });
      assert.deepEqual(inEngine, expected);
    });
    t.diagnostic(`the same at all ${expected.flat().length} positions`);
  });
}
