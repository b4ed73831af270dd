// The real models, with their inputs. This module imports no engine, so that a start can be timed.
import { audioFrame, noise, printedText, sentences, speech } from "../tests/models/inputs.mjs";
import { readModel } from "../tests/models/read_model.mjs";

const image = () => ({ input: noise(1, 3, 224, 224) });

/** @type {(Omit<import("./cases.mjs").Case, "group"> & { model: string })[]} */
export const modelCases = [
  { name: "MobileNetV2, 224x224", model: "mobilenet_v2", feeds: image, tflite: "mobilenet_v2" },
  { name: "ResNet-18, 224x224", model: "resnet18", feeds: image },
  { name: "MiniLM-L6, 16 tokens", model: "minilm", feeds: () => sentences(16) },
  { name: "MiniLM-L6, 128 tokens", model: "minilm", feeds: () => sentences(128) },
  {
    name: "Silero VAD v5, one frame",
    model: "silero_vad",
    feeds: () => audioFrame(speech(10000, 16000).slice(-576), 16000),
  },
  {
    name: "PP-OCRv4 detection, 480x640",
    model: "ocr_detection",
    feeds: () => ({ x: printedText(1, 480, 640) }),
  },
  {
    name: "PP-OCRv4 recognition, 48x320",
    model: "ocr_recognition",
    feeds: () => ({ x: printedText(1, 48, 320) }),
  },
];

/** Its first run is the first to touch 70 MB of memory. */
export const batchCase = {
  name: "MobileNetV2, a batch of 10",
  model: "mobilenet_v2",
  feeds: () => ({ input: noise(10, 3, 224, 224) }),
};

/** MobileNetV2 and MiniLM, converted to float16. */
export const halfCases = modelCases
  .filter(({ model }) => ["mobilenet_v2", "minilm"].includes(model))
  .map(({ name, model, feeds }) => ({
    name: `${name}, float16`,
    model: `${model}_float16`,
    floatModel: model,
    feeds,
  }));

/**
 * The file and the inputs of the case that is asked for.
 * @param {import("./hosts.mjs").Request} request
 */
export async function readModelCase({ name, models }) {
  const found = [...modelCases, ...halfCases, batchCase].find(
    (candidate) => candidate.name === name,
  );
  if (!found) throw new Error(`no model case is called "${name}"`);
  const location = models[found.model];
  return { location, bytes: await readModel(location), feeds: found.feeds() };
}
