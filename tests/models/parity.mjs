// Runs each real model in Fourlane and in onnxruntime-web, and compares. Serves Node and a page.
import { compareOutputs, rangeOf } from "./compare.mjs";
import { loadInFourlane, loadInOnnxRuntime, readModel } from "./engines.mjs";
import { audioFrame, floats, noise, printedText, sentences, speech } from "./inputs.mjs";
import { compareWithinNoise, quantizationNoise } from "./quantization_noise.mjs";

/**
 * @typedef {import("./engines.mjs").Tensors} Tensors
 * @typedef {import("./engines.mjs").Loaded} Loaded
 * @typedef {(model: Loaded) => Promise<Tensors>} Trial
 */

/** @param {() => Tensors} feeds @returns {Trial} */
const once = (feeds) => (model) => model.prepare(feeds()).outputs();

/**
 * For outputs that are probabilities: the input must draw both a yes and a no.
 * @param {Trial} trial
 * @returns {Trial}
 */
const decisive = (trial) => async (model) => {
  const outputs = await trial(model);
  for (const [name, tensor] of Object.entries(outputs)) {
    const range = rangeOf(tensor);
    if (!(range > 0.5)) throw new Error(`${name} varies by only ${range}`);
  }
  return outputs;
};

/**
 * 100 frames, with each engine keeping its own state, so that errors can build up.
 * @param {number} rate
 * @returns {Trial}
 */
const listening = (rate) => async (model) => {
  const [frames, hop, context] = [100, rate * 0.032, rate * 0.004];
  const signal = speech(frames * hop + context, rate);
  const probabilities = [];
  const states = [];
  let state;
  for (let frame = 0; frame < frames; frame++) {
    const samples = signal.slice(frame * hop, (frame + 1) * hop + context);
    /** @type {Tensors} */
    const { output, stateN } = await model.prepare(audioFrame(samples, rate, state)).outputs();
    state = stateN;
    probabilities.push(output);
    states.push(stateN);
  }
  return { output: stacked(probabilities), stateN: stacked(states) };
};

/** @param {import("fourlane").PlainTensor[]} tensors */
function stacked(tensors) {
  const values = tensors.flatMap(({ data }) => [...data].map(Number));
  return floats([tensors.length, ...tensors[0].shape], Float32Array.from(values));
}

const encoding = {
  "1x16": once(() => sentences(16)),
  "3x37, padded": once(() => sentences(37, 5, 20)),
  "1x128": once(() => sentences(128)),
  "8x11, padded": once(() => sentences(11, 2, 3, 7, 11, 4, 9, 10)),
  "1x2": once(() => sentences(2)),
  "3x37 again, with another mask": once(() => sentences(9, 37, 30)),
};

const classifying = {
  "one image": once(() => ({ input: noise(1, 3, 224, 224) })),
  "two images": once(() => ({ input: noise(2, 3, 224, 224) })),
};

/** @param {number} batch @param {number} height @param {number} width */
const reading = (batch, height, width) =>
  decisive(once(() => ({ x: printedText(batch, height, width) })));

/**
 * The trials of a model run in order, on one loaded copy.
 * @type {Record<string, Record<string, Trial>>}
 */
const trials = {
  minilm: encoding,
  minilm_int8: encoding,
  minilm_pytorch: encoding,
  mobilenet_v2: classifying,
  resnet18: classifying,
  silero_vad: { "16 kHz": decisive(listening(16000)), "8 kHz": decisive(listening(8000)) },
  ocr_detection: { "480x640": reading(1, 480, 640), "2 of 96x224": reading(2, 96, 224) },
  ocr_recognition: { "48x320": reading(1, 48, 320), "3 of 48x200": reading(3, 48, 200) },
};

/** The model that each quantized one was made from. @type {Record<string, string | undefined>} */
export const floatModelOf = { minilm_int8: "minilm" };

/**
 * Throws if the engines disagree, and otherwise describes how close they came.
 * @param {string} name
 * @param {Record<string, string>} locations By name: of this model, and of its float model if any.
 * @param {Record<"tested" | "reference", (bytes: Uint8Array) => Promise<Loaded>>} loaders
 * @param {number} [mostTrials]
 */
export async function compareEngines(name, locations, { tested, reference }, mostTrials) {
  const bytes = await readModel(locations[name]);
  const ours = await tested(bytes);
  const theirs = await reference(bytes);
  const floatModel = floatModelOf[name];
  const inFloat = floatModel ? await reference(await readModel(locations[floatModel])) : null;

  /** @param {Trial} trial */
  async function errorIn(trial) {
    const [expected, actual] = [await trial(theirs), await trial(ours)];
    if (!inFloat) return compareOutputs(actual, expected);
    return compareWithinNoise(actual, expected, quantizationNoise(expected, await trial(inFloat)));
  }

  let worst = 0;
  try {
    for (const [title, trial] of Object.entries(trials[name]).slice(0, mostTrials)) {
      try {
        worst = Math.max(worst, await errorIn(trial));
      } catch (cause) {
        throw new Error(`${name}, ${title}: ${cause}`, { cause });
      }
    }
  } finally {
    ours.dispose();
    await theirs.dispose();
    await inFloat?.dispose();
  }
  return `largest error: ${worst.toExponential(1)} of the range`;
}

/**
 * `compareEngines`, for Fourlane on the CPU and onnxruntime-web.
 * @param {string} name
 * @param {Record<string, string>} locations
 * @param {import("./engines.mjs").Simd} [simd]
 */
export function checkParity(name, locations, simd, threads = 1) {
  return compareEngines(name, locations, {
    tested: (bytes) => loadInFourlane(bytes, simd, threads),
    reference: loadInOnnxRuntime,
  });
}
