// Kokoro feeds the phase of an STFT to a convolution. Where the spectrum is near 0, that phase is
// decided by rounding noise, so no two engines give the same audio.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders, kokoroVoicesFolder } from "../../scripts/lib/hub_models.mjs";
import { onnxRuntimeNodeFolder, requireOnnxRuntime } from "../../scripts/lib/peers.mjs";
import { inOnnxRuntime } from "../models/adapters.mjs";
import { loadInFourlane, loadInOnnxRuntime } from "../models/engines.mjs";
import { floats, randomNumbers } from "../models/inputs.mjs";
import { bytes, number } from "../support/onnx_writer.mjs";
import { phonemesOf } from "./espeak.mjs";
import { readJson } from "./exported.mjs";
import { integerRows } from "./tensors.mjs";

const folder = await hubFolders.kokoro();
const file = await readFile(join(folder, "onnx", "model.onnx"));
const { vocab } = readJson(folder, "tokenizer.json").model;
const phonemes = [...`$${phonemesOf("Good morning to you", "en-us")}.$`];
const ids = phonemes.flatMap((symbol) => vocab[symbol] ?? []);
const styleSize = 256;

const takeWith = (style) => ({
  input_ids: integerRows(ids),
  style: floats([1, styleSize], style),
  speed: floats([1], Float32Array.of(1)),
});

function seededTake(seed) {
  const random = randomNumbers(seed * 7919);
  return takeWith(Float32Array.from({ length: styleSize }, () => 0.25 * random()));
}

/** A voice has a style vector for each count of phonemes. */
async function takeIn(voice) {
  const { buffer } = Uint8Array.from(await readFile(join(await kokoroVoicesFolder(), voice)));
  return takeWith(new Float32Array(buffer, 4 * styleSize * (ids.length - 2), styleSize));
}

const phase = "/decoder/decoder/generator/Where_1_output_0";

/** Protobuf merges what is appended, so this adds the phase to the graph's inputs or outputs. */
function declaringPhase(field) {
  const float32 = bytes(2, bytes(1, number(1, 1)));
  const declaration = bytes(field, bytes(1, Buffer.from(phase)), float32);
  return Buffer.concat([file, Buffer.from(bytes(7, declaration))]);
}

const givingPhase = () => declaringPhase(12);

function takingPhase() {
  const model = declaringPhase(11);
  // The name first stands as the output of its node, which gets another.
  model.write("_", model.indexOf(phase));
  return model;
}

async function outputsOf(loading, takes) {
  const model = await loading;
  const outputs = [];
  for (const feeds of takes) outputs.push(await model.prepare(feeds).outputs());
  await model.dispose();
  return outputs;
}

const inFourlane = (model) => loadInFourlane(model, process.env.FOURLANE_SIMD);

async function inOnnxRuntimeNode() {
  const ort = requireOnnxRuntime(await onnxRuntimeNodeFolder());
  return inOnnxRuntime(ort, file, { executionProviders: ["cpu"], intraOpNumThreads: 1 });
}

/** For each take, the norm of its difference from the reference's audio over the norm of that. */
const distances = (outputs, reference) =>
  outputs.map(({ waveform }, take) => {
    const expected = reference[take].waveform;
    assert.deepEqual(waveform.shape, expected.shape);
    const norm = (samples) => Math.sqrt(samples.reduce((sum, each) => sum + each ** 2, 0));
    return norm(waveform.data.map((each, i) => each - expected.data[i])) / norm(expected.data);
  });

const mean = (values) => values.reduce((sum, each) => sum + each) / values.length;

const voices = ["af_alloy", "af_aoede", "af_bella", "af_heart", "af_jessica"];
const styles = {
  "its own voices": await Promise.all(voices.map((voice) => takeIn(`${voice}.bin`))),
  "seeded styles": [1, 2, 3, 4, 5].map(seededTake),
};

for (const [name, takes] of Object.entries(styles)) {
  test(`with ${name}, Kokoro differs from onnxruntime-web only by noise in the phase`, async (t) => {
    const reference = await outputsOf(loadInOnnxRuntime(givingPhase()), takes);
    const outputs = await outputsOf(inFourlane(givingPhase()), takes);
    const native = await outputsOf(inOnnxRuntimeNode(), takes);
    const [ours, theirs] = [outputs, native].map((each) => mean(distances(each, reference)));
    t.diagnostic(`mean distance: ${ours.toFixed(3)}, and onnxruntime-node's ${theirs.toFixed(3)}`);

    // As in PyTorch, the first bin is real, and its phase is never -pi.
    for (const { shape, data } of outputs.map((each) => each[phase]))
      assert.deepEqual(new Set(data.subarray(0, shape[2])), new Set([0, Math.fround(Math.PI)]));

    const fed = takes.map((feeds, take) => ({ ...feeds, [phase]: reference[take][phase] }));
    const withPeerPhase = await outputsOf(inFourlane(takingPhase()), fed);
    const widest = Math.max(...distances(withPeerPhase, reference));
    t.diagnostic(`with onnxruntime-web's phase fed in, at most ${widest.toExponential(1)}`);
    assert.ok(widest <= 0.01);
  });
}
