// The heap that SmolLM2 takes to train in int4, in Chromium.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { openWorkbench } from "../../scripts/lib/browser.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";

const forms = ["gqa", "plain", "float_table"];
const folder = await hubFolders.smollm2();
const page = await openWorkbench(
  Object.fromEntries(forms.map((form) => [form, join(folder, form, "onnx", "model_q4.onnx")])),
);
after(() => page.close());

for (const form of forms) {
  test(`SmolLM2 (${form}) trains on 128 tokens in 350 MB, and on a few in 3 times its file`, async (t) => {
    const { fileBytes, afterSteps, afterAll } = await page.call(
      "/tests/support/training_heap.mjs",
      "heapOfTraining",
      `/models/${form}`,
      [8, 24, 128],
      { threads: 1 },
    );
    const sizes = [fileBytes, ...afterSteps, afterAll].map((bytes) => Math.round(bytes / 1e6));
    t.diagnostic(
      `MB of the file, after 8, 24 and 128 tokens, and after evaluate and build: ${sizes}`,
    );
    assert.ok(afterSteps[0] < 3 * fileBytes);
    assert.ok(afterAll <= 350e6);
  });
}
