// Puts decoders with weights in 4 bits through toOnnx. They need onnxruntime's own operators.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cacheAsState } from "../models/decoding.mjs";
import { integers } from "../models/inputs.mjs";
import { error, startEngine } from "../support/engine.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { checkInBothEngines, decoderForms } from "./decoders.mjs";

const engine = await startEngine();
after(() => engine.dispose());

for (const options of decoderForms) {
  test(`a decoder with ${JSON.stringify(options)} gives the same after toOnnx`, async () => {
    const { bytes, feeds } = tinyLlama(options);
    const [model, written] = [engine.loadSync(bytes), engine.graph(bytes).toOnnx()];
    assert.ok(written.length < 1.06 * bytes.length, `${written.length} for ${bytes.length}`);
    const prompt = feeds([5, 6, 7, 8, 9]);
    const results = model.run(prompt);
    await checkInBothEngines(engine, written, prompt, results);

    const next = { ...feeds([10]), attention_mask: feeds([5, 6, 7, 8, 9, 10]).attention_mask };
    if (next.position_ids) next.position_ids = integers([1, 1], [5]);
    for (const [output, input] of Object.entries(cacheAsState(model.inputs)))
      next[input] = results[output];
    await checkInBothEngines(engine, written, next, model.run(next));
  });
}

test("build and toOnnx have the file's outputs, unless others are named", () => {
  const { bytes } = tinyLlama();
  const [model, g] = [engine.loadSync(bytes), engine.graph(bytes)];
  const top = g.reduceMax(g.add(g.value("logits"), g.input("unused")));
  for (const each of [g.build(), engine.loadSync(g.toOnnx())])
    assert.deepEqual([each.inputs, each.outputs], [model.inputs, model.outputs]);
  assert.equal(g.build({ top }).outputs.length, 1);
  assert.throws(() => g.toOnnx({}), error("badInput", /names each output/));
  assert.throws(() => engine.graph().toOnnx(), error("badInput", /at least one output/));
});

test("adapters get the same names in a file that has been written twice", () => {
  const { bytes } = tinyLlama({ type: "float16" });
  function adaptersOf(file) {
    const g = engine.graph(file);
    g.lora();
    return g.parameters;
  }
  const twice = engine.graph(engine.graph(bytes).toOnnx()).toOnnx();
  assert.equal(adaptersOf(bytes).length, 30);
  assert.deepEqual(adaptersOf(twice), adaptersOf(bytes));
});
