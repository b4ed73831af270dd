// Kokoro feeds the phase of an STFT to a convolution. That phase flips between pi and -pi on
// rounding noise, so even onnxruntime's own two builds give audio that differs by about half.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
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

// The repository's voices are style vectors. These are seeded, with about the same spread.
const takes = [1, 2, 3, 4, 5].map((seed) => {
  const random = randomNumbers(seed * 7919);
  return {
    input_ids: integerRows(phonemes.flatMap((symbol) => vocab[symbol] ?? [])),
    style: floats(
      [1, 256],
      Float32Array.from({ length: 256 }, () => 0.25 * random()),
    ),
    speed: floats([1], Float32Array.of(1)),
  };
});

const phase = "/decoder/decoder/generator/Where_1_output_0";

/** Protobuf merges what is appended, so this adds the phase to the graph's inputs or outputs. */
function declaringPhase(model, field) {
  const float32 = bytes(2, bytes(1, number(1, 1)));
  const declaration = bytes(field, bytes(1, Buffer.from(phase)), float32);
  return Buffer.concat([model, Buffer.from(bytes(7, declaration))]);
}

const givingPhase = () => declaringPhase(file, 12);

function takingPhase() {
  const model = declaringPhase(file, 11);
  // The name first stands as the output of its node, which gets another.
  model.write("_", model.indexOf(phase));
  return model;
}

async function outputsOf(loading, feedsOfTakes) {
  const model = await loading;
  const outputs = [];
  for (const feeds of feedsOfTakes) outputs.push(await model.prepare(feeds).outputs());
  await model.dispose();
  return outputs;
}

const inFourlane = (model) => loadInFourlane(model, process.env.FOURLANE_SIMD);
const reference = await outputsOf(loadInOnnxRuntime(givingPhase()), takes);

/** For each take, the norm of its difference from onnxruntime-web's audio over the norm of that. */
const distances = (outputs) =>
  outputs.map(({ waveform }, take) => {
    const expected = reference[take].waveform;
    assert.deepEqual(waveform.shape, expected.shape);
    const norm = (samples) => Math.sqrt(samples.reduce((sum, each) => sum + each ** 2, 0));
    return norm(waveform.data.map((each, i) => each - expected.data[i])) / norm(expected.data);
  });

const mean = (values) => values.reduce((sum, each) => sum + each) / values.length;

test("Kokoro's audio is about as near to onnxruntime-web's as onnxruntime-node's is", async (t) => {
  const ort = requireOnnxRuntime(await onnxRuntimeNodeFolder());
  const native = inOnnxRuntime(ort, file, { executionProviders: ["cpu"], intraOpNumThreads: 1 });
  const theirs = mean(distances(await outputsOf(native, takes)));
  const ours = mean(distances(await outputsOf(inFourlane(file), takes)));
  const figures = `mean distance: ${ours.toFixed(3)}, and onnxruntime-node's ${theirs.toFixed(3)}`;
  t.diagnostic(figures);
  assert.ok(ours <= 1.3 * theirs, figures);
});

test("with onnxruntime-web's phase fed in, Kokoro's audio is within 1% of its own", async (t) => {
  const fed = takes.map((feeds, take) => ({ ...feeds, [phase]: reference[take][phase] }));
  const widest = Math.max(...distances(await outputsOf(inFourlane(takingPhase()), fed)));
  t.diagnostic(`largest distance: ${widest.toExponential(1)}`);
  assert.ok(widest <= 0.01, `the distance is ${widest}`);
});
