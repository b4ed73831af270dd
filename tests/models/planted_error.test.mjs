import assert from "node:assert/strict";
import { test } from "node:test";
import { modelPath } from "../../scripts/lib/models.mjs";
import { loadInOnnxRuntime, outputsIn, readModel } from "./engines.mjs";
import { floats, sentences } from "./inputs.mjs";
import { compareWithinNoise, quantizationNoise } from "./quantization_noise.mjs";

/** @param {string} name */
async function outputsOf(name) {
  return outputsIn(loadInOnnxRuntime, await readModel(await modelPath(name)), sentences(128));
}

test("the noise of MiniLM in int8 does not hide a scale that is 10% too large", async () => {
  const expected = await outputsOf("minilm_int8");
  const noise = quantizationNoise(expected, await outputsOf("minilm"));
  const { shape, data } = expected.last_hidden_state;
  const scaled = Float32Array.from([...data], (value) => 1.1 * Number(value));
  const actual = { last_hidden_state: floats(shape, scaled) };
  assert.throws(() => compareWithinNoise(actual, expected, noise), /the quantization's is only/);
});
