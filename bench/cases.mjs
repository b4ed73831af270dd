// What is raced. This module loads in Node and in a page.
import { audioFrame, noise, printedText, sentences, speech } from "../tests/models/inputs.mjs";
import { operatorCases } from "./operator_cases.mjs";

/**
 * @typedef {object} Case
 * @property {string} name
 * @property {string} [group] Each group has a table and a mean. The default is "Models".
 * @property {string | (() => Uint8Array)} model A name in scripts/lib/models.mjs, or its bytes.
 * @property {() => import("../tests/models/engines.mjs").Tensors} feeds
 * @property {Record<string, import("./contenders.mjs").Contender>} [peers] Besides the usual one.
 * @property {typeof import("../tests/models/engines.mjs").loadInFourlane} [ours] In place of run().
 */

const image = () => ({ input: noise(1, 3, 224, 224) });

/** @type {Case[]} */
export const cases = [
  { name: "MobileNetV2, 224x224", model: "mobilenet_v2", feeds: image },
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
  ...operatorCases,
];
