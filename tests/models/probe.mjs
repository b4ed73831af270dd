// One small run of Silero VAD, for tests of how the package starts rather than what it computes.
import { modelPath } from "../../scripts/lib/models.mjs";
import { compareOutputs } from "./compare.mjs";
import { loadInOnnxRuntime, readModel } from "./engines.mjs";
import { audioFrame, floats } from "./inputs.mjs";

export const probeModel = await modelPath("silero_vad");

const samples = Float32Array.from({ length: 576 }, (_, i) => Math.sin(i / 9));

/** The inputs, as JSON of nested arrays. */
export const probeFeeds = JSON.stringify({
  input: [[...samples]],
  state: [[Array(128).fill(0)], [Array(128).fill(0)]],
  sr: 16000,
});

/**
 * Throws unless these are the elements of the output `stateN`.
 * @param {number[]} state
 */
export async function checkProbe(state) {
  const reference = await loadInOnnxRuntime(await readModel(probeModel));
  const { stateN } = await reference.prepare(audioFrame(samples, 16000)).outputs();
  await reference.dispose();
  compareOutputs({ stateN: floats(stateN.shape, Float32Array.from(state)) }, { stateN });
}
