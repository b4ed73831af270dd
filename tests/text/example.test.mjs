// Runs the example of fine-tuning on a tiny model. tests/hub measures what SmolLM2 learns.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { heldOut, lessons } from "../../examples/lib/home_commands.mjs";
import { attempt } from "../../scripts/lib/process.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { modelFolder } from "../support/language_models.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { generatorFor, readAll } from "./helpers.mjs";

const { files } = tinyLlama({ layers: 1 });
const runExample = (...args) => attempt([process.execPath, "examples/teach_format.mjs", ...args]);

test("no held-out command names a room and a device that a lesson has together", () => {
  const targets = [...lessons, ...heldOut].map(({ completion }) => completion.split("=")[0]);
  assert.equal(new Set(targets).size, targets.length);
});

test("the example reports its accuracy and its time, and saves what it has learned", async (t) => {
  const adapter = join(temporaryFolder(t), "adapter.safetensors");
  const { ok, stdout, output } = await runExample(
    ...["--model", modelFolder(t, files), "--epochs", "4", "--out", adapter],
  );
  assert.ok(ok, output);
  assert.match(stdout, /before: 0%.*50 examples in \d+ steps and [\d.]+ s.*after: \d+%/s);
  const chat = await generatorFor(t, files, { adapter });
  const messages = [{ role: "user", content: heldOut[0].prompt }];
  assert.equal((await readAll(chat.generate(messages, { maxTokens: 4 }))).text, "SET ");
});

test("the example explains a wrong option, a missing model and a missing folder", async (t) => {
  const missing = join(temporaryFolder(t), "missing");
  for (const [pattern, ...args] of [
    [/^usage: /, "--model", missing, "--epochs", "0"],
    [/Could not load .*missing/, "--model", missing],
    [/no folder .*missing/, "--model", missing, "--out", join(missing, "adapter")],
  ]) {
    const { ok, output } = await runExample(...args);
    assert.ok(!ok);
    assert.match(output, pattern);
  }
});
