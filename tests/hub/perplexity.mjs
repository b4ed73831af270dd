// Checks what `precision: "fast"` costs a language model, on real text.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { fortunesFolder } from "../../scripts/lib/datasets.mjs";
import { cacheAsState, newSequence } from "../models/decoding.mjs";
import { openInFourlane, withModel } from "./engines.mjs";

const passages = 8;
// The lengths of a passage's runs. Products of many rows, of a few and of one each have a kernel.
const runLengths = [128, 128, 101, 3, ...Array(24).fill(1)];
const passageLength = runLengths.reduce((sum, length) => sum + length) + 1;

/** The negative logarithm of the probability that the logits give the token. */
function lossOf(logits, token) {
  let sum = 0;
  for (let i = 0; i < logits.length; i++) sum += Math.exp(logits[i] - logits[token]);
  return Math.log(sum);
}

/** Returns the loss of each token of each passage but its first. */
async function lossesOf(model, tokens) {
  const decoder = model.stateful(cacheAsState(model.inputs));
  const losses = [];
  for (let passage = 0; passage < passages; passage++) {
    decoder.reset();
    const sequence = newSequence((feeds) => decoder.run(feeds));
    let next = passage * passageLength;
    for (const length of runLengths) {
      const { shape, data } = await sequence(tokens.slice(next, next + length));
      for (let row = 0; row < length; row++) {
        losses.push(lossOf(data.subarray(row * shape[2], (row + 1) * shape[2]), tokens[++next]));
      }
    }
  }
  return losses;
}

const perplexityOf = (losses) => Math.exp(losses.reduce((a, b) => a + b) / losses.length);

export function testFastPerplexity(name, { path, tokenizer }) {
  const skip = Boolean(process.env.FOURLANE_GPU) && "only the CPU rounds activations to 8 bits";
  test(`${name} keeps its perplexity within 0.5% at "fast"`, { skip }, async (t) => {
    const quotations = await readFile(join(await fortunesFolder(), "literature"), "utf8");
    const tokens = tokenizer.encode(quotations.replaceAll("\n%\n", "\n\n")).ids;
    const lossesAt = (precision) =>
      withModel(
        (file) => openInFourlane(file, { engine: "full", precision }),
        path,
        (model) => lossesOf(model, tokens),
      );
    const [usual, fast] = [await lossesAt("default"), await lossesAt("fast")];
    const [before, after] = [usual, fast].map(perplexityOf);
    // Regrouping a sum of floats moves a loss by a hundredth of this.
    const moved = usual.filter((loss, i) => Math.abs(loss - fast[i]) > 1e-3).length;
    const figures =
      `perplexity on ${usual.length} tokens: ${before.toFixed(3)} at "default", ` +
      `${after.toFixed(3)} at "fast", which moves the logits of ${moved}`;
    t.diagnostic(figures);
    assert.ok(before < 100, `the model does not predict the text; ${figures}`);
    assert.ok(moved > usual.length / 2, `"fast" rounds nothing; ${figures}`);
    assert.ok(Math.abs(after / before - 1) <= 0.005, figures);
  });
}
