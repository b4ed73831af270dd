// SmolLM2 in int4, with its cache on the GPU. The other hub models run as tests/hub has them.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../../scripts/lib/hub_models.mjs";
import { readTokenizer } from "../../hub/exported.mjs";
import { compareOutputs } from "../../models/compare.mjs";
import { cacheAsState, newSequence, topToken } from "../../models/decoding.mjs";
import { fallbacks, openOnCpu, openOnGpu, steadily } from "../dawn.mjs";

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
    for (let step = 0; step < 10; step++) {
      const logits = await onCpu(tokens);
      const actual = await (step < 3 ? onGpu(tokens) : steadily(() => onGpu(tokens)));
      compareOutputs({ logits: actual }, { logits });
      tokens = [topToken(logits)];
    }
    assert.deepEqual(fallbacks(models[0].placement), []);
  });
}
