// The quantized models, with their inputs.
import { loadInOnnxRuntime, outputsIn, readModel } from "../tests/models/engines.mjs";
import { noise, sentences } from "../tests/models/inputs.mjs";
import { compareWithinNoise, quantizationNoise } from "../tests/models/quantization_noise.mjs";

/** @typedef {import("./cases.mjs").Case} Case */

/**
 * @param {string} name
 * @param {string} floatModel
 * @param {string} form
 * @param {Case["feeds"]} feeds
 * @returns {Case}
 */
function int8Case(name, floatModel, form, feeds) {
  const model = `${floatModel}_${form}`;
  /** @type {Case["comparison"]} */
  const comparison = async ({ models, threads }) => {
    /** @param {string} name */
    const outputsOf = async (name) =>
      outputsIn(
        (bytes) => loadInOnnxRuntime(bytes, threads),
        await readModel(models[name]),
        feeds(),
      );
    const allowed = quantizationNoise(await outputsOf(model), await outputsOf(floatModel));
    return (actual, expected) => compareWithinNoise(actual, expected, allowed);
  };
  return { name, group: "Quantized, int8", model, floatModel, feeds, comparison };
}

/** @param {string} name @param {number} rows @returns {Case} */
function productsCase(name, rows) {
  const feeds = () => ({ x: noise(rows, 576) });
  return { name, group: "Quantized, int4 products", model: "int4_products", feeds };
}

/** Its measure makes the inputs. @param {string} name @param {string} model @returns {Case} */
function decodingCase(name, model) {
  return { name, group: "Quantized, int4 decoding", model, feeds: () => ({}) };
}

const image = () => ({ input: noise(1, 3, 224, 224) });

export const quantizedCases = [
  int8Case("MiniLM-L6, dynamic, 16 tokens", "minilm", "int8", () => sentences(16)),
  int8Case("MiniLM-L6, dynamic, 128 tokens", "minilm", "int8", () => sentences(128)),
  int8Case("MobileNetV2, QDQ", "mobilenet_v2", "qdq", image),
  int8Case("MobileNetV2, QLinear", "mobilenet_v2", "qlinear", image),
  int8Case("ResNet-18, QDQ", "resnet18", "qdq", image),
  int8Case("ResNet-18, QLinear", "resnet18", "qlinear", image),
  productsCase("Products of a single token", 1),
  productsCase("Products of a prompt of 64 tokens", 64),
  decodingCase("SmolLM2-135M, plain", "smollm2_plain"),
  decodingCase("SmolLM2-135M, GroupQueryAttention", "smollm2_gqa"),
];
