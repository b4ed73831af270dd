import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { floats } from "../models/inputs.mjs";
import { phonemesOf } from "./espeak.mjs";
import { readJson } from "./exported.mjs";
import { integerRows } from "./tensors.mjs";
import { featuresOf, wordsHeard, wordsOf } from "./transcription.mjs";
import { perform, testOnBothEngines } from "./trial.mjs";

const folder = await hubFolders.piper();
const voice = readJson(folder, "model.onnx.json");
const sentence = "Children are playing outside in the garden.";

/** Piper's framing: a start, the phonemes and an end, with a pad between each two. */
function phonemeIds() {
  const phonemes = `${phonemesOf(sentence, voice.espeak.voice)}.`.normalize("NFD");
  return [...["^", ...phonemes, "$"].join("_")].flatMap((symbol) => voice.phoneme_id_map[symbol]);
}

async function synthesize(run, { noise_scale, length_scale, noise_w }) {
  const ids = phonemeIds();
  const { output } = await run({
    input: integerRows(ids),
    input_lengths: { ...integerRows([ids.length]), shape: [1] },
    scales: floats([3], Float32Array.of(noise_scale, length_scale, noise_w)),
  });
  return { samples: output.data, rate: voice.audio.sample_rate };
}

const noiseless = { ...voice.inference, noise_scale: 0, noise_w: 0 };

testOnBothEngines("Piper, without noise, makes the same samples on both engines", async (load) => {
  await synthesize(await load(join(folder, "model.onnx")), noiseless);
});

test("Piper, with its usual noise, says words that Whisper-tiny hears", async () => {
  await perform("Fourlane", async (load) => {
    const run = await load(join(folder, "model.onnx"));
    const plain = await synthesize(run, noiseless);
    const expected = wordsOf(sentence).join(" ");
    // Each take is random, and Whisper-tiny mishears a word in a few, whatever the engine.
    const takes = [];
    while (takes.length < 3 && !takes.includes(expected)) {
      const recording = await synthesize(run, voice.inference);
      const differs = recording.samples.some((sample, i) => sample !== plain.samples[i]);
      assert.ok(differs, "the noise changed nothing");
      const features = await featuresOf(load, "dynamo", recording);
      takes.push((await wordsHeard(load, "dynamo", features)).join(" "));
    }
    assert.ok(takes.includes(expected), `Whisper heard: ${takes.join("; ")}`);
  });
});
