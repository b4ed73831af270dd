// SmolLM2-135M-Instruct in int4 learns a format from 50 examples, with the default options.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { loadGenerator } from "fourlane/text";
import { heldOut, lessons } from "../../examples/lib/home_commands.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readAll } from "../text/helpers.mjs";

const smolLm2 = await hubFolders.fine_tune_chat();

/** Of the held-out prompts, those that get exactly their completion. */
async function shareRight(chat) {
  let right = 0;
  for (const { prompt, completion } of heldOut) {
    const generation = chat.generate([{ role: "user", content: prompt }], { maxTokens: 16 });
    if ((await readAll(generation)).text === completion) right++;
  }
  return right / heldOut.length;
}

for (const form of ["gqa", "float_table", "plain"]) {
  test(`SmolLM2 (${form}) gets under 20% of held-out prompts right, and then 80%`, async (t) => {
    const chat = await loadGenerator(join(smolLm2, form), { threads: 1 });
    t.after(() => chat.dispose());
    const before = await shareRight(chat);
    const start = performance.now();
    const { steps } = await chat.fineTune(lessons);
    const seconds = (performance.now() - start) / 1000;
    const after = await shareRight(chat);
    t.diagnostic(`from ${before} to ${after}, in ${steps} steps and ${seconds.toFixed(0)} s`);
    assert.equal(lessons.length, 50);
    assert.ok(before < 0.2 && after >= 0.8, `from ${before} to ${after}`);
  });
}
