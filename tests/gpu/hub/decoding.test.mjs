// SmolLM2 in int4, with its cache on the GPU. The other hub models run as tests/hub has them.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../../scripts/lib/hub_models.mjs";
import { readTokenizer } from "../../hub/exported.mjs";
import { compareOutputs } from "../../models/compare.mjs";
import { cacheAsState, newSequence, topToken } from "../../models/decoding.mjs";
import { counting, fallbacks, openOnCpu, openOnGpu } from "../dawn.mjs";

for (const form of ["plain", "gqa"]) {
  test(`SmolLM2 in int4 (${form}) decodes steadily, and as on the CPU`, async (t) => {
    const folder = join(await hubFolders.smollm2(), form);
    const path = join(folder, "onnx", "model_q4.onnx");
    const models = [await openOnGpu(t, path), await openOnCpu(t, path)];
    const [onGpu, onCpu] = models.map((model) => {
      const decoder = model.stateful(cacheAsState(model.inputs));
      return newSequence((feeds) => decoder.run(feeds));
    });
    let tokens = readTokenizer(folder).encode("The old lighthouse keeper opened the door").ids;
    let steady = 0;
    for (let step = 0; step < 24; step++) {
      const logits = await onCpu(tokens);
      const { result, submits, readbacks, ...made } = await counting(() => onGpu(tokens));
      compareOutputs({ logits: result }, { logits });
      assert.deepEqual([submits, readbacks], [1, 1]);
      steady += made.buffers + made.bindGroups + made.pipelines === 0;
      tokens = [topToken(logits)];
    }
    // While the text is this short, it often outgrows a buffer.
    assert.ok(steady >= 12, `only ${steady} of 24 runs created nothing`);
    assert.deepEqual(fallbacks(models[0].placement), []);
  });
}
