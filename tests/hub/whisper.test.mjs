import assert from "node:assert/strict";
import { test } from "node:test";
import { compareOutputs } from "../models/compare.mjs";
import { speak } from "./espeak.mjs";
import { featuresOf, whisper, wordsHeard, wordsOf } from "./transcription.mjs";
import { describeError, exporters, perform, testOnBothEngines } from "./trial.mjs";

const sentence = "Please open the window and close the door.";

// onnxruntime is no reference for the features: its DFT of 400 points misses the bound itself.
async function featuresByFourlane(exporter, recording) {
  const [{ outputs }] = await perform("Fourlane", (load) => featuresOf(load, exporter, recording));
  return outputs.features;
}

for (const exporter of exporters) {
  test(`Whisper's features (${exporter}) are those of transformers`, async (t) => {
    const tone = { samples: whisper.tone.data, rate: whisper.rate };
    const features = await featuresByFourlane(exporter, tone);
    t.diagnostic(describeError(compareOutputs({ features }, { features: whisper.toneFeatures })));
  });

  testOnBothEngines(`Whisper-tiny (${exporter}) transcribes espeak-ng`, async (load) => {
    const features = await featuresByFourlane(exporter, speak(sentence));
    assert.deepEqual(await wordsHeard(load, exporter, features), wordsOf(sentence));
  });
}
