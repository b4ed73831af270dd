import assert from "node:assert/strict";
import { test } from "node:test";
import { compareOutputs } from "../models/compare.mjs";
import { startEngine } from "../support/engine.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { openOnCpu, openOnGpu } from "./dawn.mjs";

test("an adapter runs on the GPU, and gives the CPU's logits", async (t) => {
  const { bytes, feeds } = tinyLlama({ layers: 1 });
  const given = feeds([1, 2, 3]);
  const engine = await startEngine();
  t.after(() => engine.dispose());
  const g = engine.graph(bytes);
  g.lora({ alpha: 16 });
  const loss = g.reduceMean(g.value("logits"));
  const trainer = g.trainer({ loss, optimizer: { kind: "adam", learningRate: 0.02 } });
  const before = trainer.step(given);
  const options = { adapter: trainer.saveAdapter() };
  const model = await openOnGpu(t, bytes, options);
  const results = await model.run(given);
  compareOutputs(results, (await openOnCpu(t, bytes, options)).run(given), 1e-4);
  const { data } = results.logits;
  assert.ok(data.reduce((sum, value) => sum + value) / data.length < before - 0.1);
  assert.doesNotMatch(JSON.stringify(model.placement), /lora/);
});
