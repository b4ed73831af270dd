// Saving adapters, and opening ours and PEFT's, as docs/training.md describes them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { load } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { assertClose, error, startEngine, testedBuild } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { readSafetensors, writeSafetensors } from "../support/safetensors.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const floats = (shape, ...values) => ({ type: "float32", shape, data: Float32Array.from(values) });
const model = writeOnnx({
  inputs: { x: ["float32", [1, 2]] },
  outputs: { y: ["float32"] },
  constants: { "fc.weight": floats([2, 3], 1, 2, 3, 4, 5, 6) },
  nodes: [{ op: "MatMul", inputs: ["x", "fc.weight"], outputs: ["y"] }],
});
const x = floats([1, 2], 1, 1);
const [nameOfA, nameOfB] = ["A", "B"].map((factor) => `base_model.model.fc.lora_${factor}.weight`);
const [a, b] = [floats([1, 2], 1.5, 0.5), floats([3, 1], 1, -2, 0.25)];
const factors = { [nameOfA]: a, [nameOfB]: b };
// x W is [5, 7, 9], and B A x is [2, -4, 0.5].
const yAt = (alpha) => Float32Array.of(5 + 2 * alpha, 7 - 4 * alpha, 9 + alpha / 2);
const stored = readFileSync(new URL("../data/adapter-1.safetensors", import.meta.url));

function yWith(adapter, adapterAlpha) {
  const loaded = engine.loadSync(model, { adapter, adapterAlpha });
  const { y } = loaded.run({ x });
  loaded.dispose();
  return y.data;
}

function trainerWith(options) {
  const g = engine.graph(model);
  g.lora(options);
  return g.trainer({
    loss: g.reduceSum(g.value("y")),
    optimizer: { kind: "sgd", learningRate: 1 },
  });
}

test("a file of version 1 opens, and is what saveAdapter writes", () => {
  assert.deepEqual(yWith(stored), yAt(2.5));
  assert.deepEqual(yWith(stored, 1), yAt(1));
  assert.deepEqual(Buffer.from(trainerWith({ adapter: stored }).saveAdapter()), stored);
  const { metadata, tensors } = readSafetensors(stored);
  assert.deepEqual(metadata, {
    format: "pt",
    fourlane_adapter: "1",
    lora_alpha: "2.5",
    fourlane_modules: "1",
    r: "1",
  });
  assert.deepEqual(tensors, readSafetensors(writeSafetensors(factors)).tensors);
});

test("any alpha comes back as it was used", () => {
  for (const alpha of [100, 0.001, 1 / 3]) {
    const trainer = trainerWith({ adapter: stored, alpha });
    const { loss } = trainer.evaluate({ x });
    const again = trainerWith({ adapter: trainer.saveAdapter() });
    assert.deepEqual(again.evaluate({ x }).loss, loss);
    assertClose(loss.data, [21 - 1.5 * alpha]);
  }
});

test("PEFT's files open in each type and spelling, once alpha is given", () => {
  const halves = (dtype, { shape }, ...bits) => ({ dtype, shape, data: Uint16Array.from(bits) });
  for (const tensors of [
    factors,
    { "fc.lora_B.default.weight": b, "fc.lora_A.default.weight": a },
    { "base_model.model.model.fc.lora_A.weight": a, "base_model.model.model.fc.lora_B.weight": b },
    {
      [nameOfA]: halves("F16", a, 0x3e00, 0x3800),
      [nameOfB]: halves("BF16", b, 0x3f80, 0xc000, 0x3e80),
    },
    { [nameOfA]: a, [nameOfB]: halves("F16", b, 0x3c00, 0xc000, 0x3400) },
  ]) {
    const adapter = writeSafetensors(tensors);
    assert.deepEqual(yWith(adapter, 4), yAt(4));
    assert.throws(() => yWith(adapter), error("badCheckpoint", /lora_alpha/));
  }
});

test("a file that does not fit is refused with the cause, and changes nothing", () => {
  const changed = (tensors) => writeSafetensors({ ...factors, ...tensors });
  const infinite = { dtype: "F16", shape: [1, 2], data: Uint16Array.of(0, 0x7c00) };
  const g = engine.graph(model);
  for (const [adapter, message] of [
    [changed({ "q_proj.lora_A.weight": a }), /another model.* no "q_proj", but "fc"/],
    [
      changed({ [nameOfA]: floats([1, 3], 1, 2, 3) }),
      /lora_A.weight" .* \[1, 2\], but has \[1, 3\]/,
    ],
    [changed({ [nameOfB]: floats([3, 2], 1, 2, 3, 4, 5, 6) }), /\[3, 1\], but has \[3, 2\]/],
    [changed({ [nameOfA]: floats([0, 2]) }), /but has \[0, 2\]/],
    [changed({ [nameOfA]: floats([], 1) }), /but has \[\]/],
    [changed({ [nameOfA]: floats([2 ** 30, 2], 1) }), /in 4 bytes/],
    [changed({ [nameOfA]: { ...a, dtype: "I32" } }), /F32, F16 or BF16, but is I32/],
    [changed({ [nameOfA]: floats([1, 2], 1, Number.NaN) }), /NaN/],
    [changed({ [nameOfA]: infinite }), /infinity/],
    [changed({ "fc.lora_A.weight": a }), /twice/],
    [changed({ "base_model.model.fc.lora_magnitude_vector": a }), /lora_magnitude_vector/],
    [changed({ "base_model.model.fc.lora_B.bias": a }), /lora_B.bias/],
    [changed({ "base_model.model.classifier.weight": a }), /classifier.weight/],
    [changed({ "base_model.model.embed.lora_embedding_A": a }), /lora_embedding_A/],
    [writeSafetensors({ [nameOfA]: a }), /lacks ".*fc.lora_B.weight"/],
    [writeSafetensors({}), /no tensors/],
    [writeSafetensors(factors, { fourlane_adapter: "2" }), /version/],
    [trainerWith().save(), /checkpoint.*saveAdapter/],
    [stored.subarray(0, -1), /cut short/],
    [new Uint8Array(0), /no safetensors/],
    [model, /no safetensors/],
  ]) {
    assert.throws(() => g.lora({ adapter, alpha: 1 }), error("badCheckpoint", message));
    assert.throws(() => yWith(adapter, 1), error("badCheckpoint", message));
  }
  const badAlpha = writeSafetensors(factors, { lora_alpha: "1.2.3" });
  assert.throws(() => yWith(badAlpha), error("badCheckpoint", /invalid alpha/));
  assert.throws(() => yWith("adapter.safetensors"), error("badInput", /adapter must be bytes/));
  assert.throws(() => yWith(stored, "much"), error("badAttribute", /alpha/));
  assert.throws(() => g.lora({ adapter: stored, rank: 1 }), error("badAttribute", /rank/));
  assert.deepEqual(g.parameters, ["fc.weight"]);
  assert.deepEqual(g.build({ y: g.value("y") }).run({ x }).y.data, yAt(0));
});

test("load takes the full engine for an adapter, also in a worker, and lite says so", async () => {
  for (const loader of [load, loadInWorker]) {
    const adapter = Uint8Array.from(stored);
    const loading = loader(model, { ...testedBuild, adapter: adapter.buffer, adapterAlpha: 3 });
    adapter.fill(0);
    const loaded = await loading;
    assert.deepEqual((await loaded.run({ x })).y.data, yAt(3));
    loaded.dispose();
  }
  await assert.rejects(
    load(model, { ...testedBuild, engine: "lite", adapter: stored }),
    error("unsupported", /adapters/),
  );
});

test("a decoder with ranks of their own decodes with states, lastPosition and any precision", () => {
  const { bytes, feeds, outputNames } = tinyLlama();
  const wavy = (...shape) => ({
    shape,
    data: Float32Array.from({ length: shape[0] * shape[1] }, (_, i) => Math.sin(i * i) / 8),
  });
  const adapter = writeSafetensors({
    "model.layers.0.self_attn.k_proj.lora_A.weight": wavy(2, 64),
    "model.layers.0.self_attn.k_proj.lora_B.weight": wavy(32, 2),
    "model.layers.1.attn.o_proj.lora_A.weight": wavy(8, 64),
    "model.layers.1.attn.o_proj.lora_B.weight": wavy(64, 8),
    "lm_head.lora_A.weight": wavy(3, 64),
    "lm_head.lora_B.weight": wavy(260, 3),
  });
  const lastRow = ({ logits }) => logits.data.slice(-260);
  const g = engine.graph(bytes);
  g.lora({ adapter, alpha: 16 });
  const expected = lastRow(g.build({ logits: g.value("logits") }).run(feeds([1, 2, 3])));
  const base = lastRow(engine.loadSync(bytes).run(feeds([1, 2, 3])));
  assert.ok(base.some((value, i) => Math.abs(value - expected[i]) > 0.5));
  const carry = Object.fromEntries(
    outputNames.slice(1).map((name) => [name, name.replace("present", "past_key_values")]),
  );
  for (const precision of ["exact", "default", "fast"]) {
    const options = { adapter, adapterAlpha: 16, precision, lastPosition: ["logits"] };
    const decoder = engine.loadSync(bytes, options).stateful(carry);
    decoder.run({ input_ids: [[1, 2]], attention_mask: [[1, 1]], position_ids: [[0, 1]] });
    const last = { input_ids: [[3]], attention_mask: [[1, 1, 1]], position_ids: [[2]] };
    assertClose(lastRow(decoder.run(last)), expected, 0, precision === "fast" ? 0.1 : 1e-4);
  }
});
