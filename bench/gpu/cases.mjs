// The models that race on the GPU, with their inputs.
import { noise, sentences } from "../../tests/models/inputs.mjs";

/**
 * @typedef {import("../../tests/models/engines.mjs").Tensors} Tensors
 *
 * @typedef {object} Case
 * @property {string} name
 * @property {string} model A name in scripts/lib/bench_models.mjs.
 * @property {() => Tensors} [feeds] A language model has none: its run decodes one token.
 * @property {string} [floatModel] The model that this one was quantized from.
 */

const image = () => ({ input: noise(1, 3, 224, 224) });
const text = () => sentences(128);

function textOfOneType() {
  const { input_ids, attention_mask } = text();
  return { input_ids, attention_mask };
}

/** @type {Case[]} */
export const cases = [
  { name: "MobileNetV2", model: "mobilenet_v2", feeds: image },
  { name: "ResNet-18", model: "resnet18", feeds: image },
  { name: "MiniLM-L6, float32", model: "minilm", feeds: text },
  { name: "MiniLM-L6, int8", model: "minilm_int8", feeds: text, floatModel: "minilm" },
  { name: "SmolLM2-135M, GroupQueryAttention", model: "smollm2_gqa" },
  { name: "SmolLM2-135M, plain", model: "smollm2_plain" },
  { name: "ShuffleNetV2", model: "shufflenet_v2", feeds: image },
  { name: "MobileNetV3-small", model: "mobilenet_v3", feeds: image },
  { name: "RoBERTa, 4 layers", model: "roberta", feeds: textOfOneType },
];

/** @param {string} name */
export function caseNamed(name) {
  const found = cases.find((each) => each.name === name);
  if (!found) throw new Error(`no case is called "${name}"`);
  return found;
}

/**
 * Two inputs that runs take in turn, so that an engine which repeats a stale answer is caught.
 * @param {Tensors} feeds
 * @returns {Tensors[]}
 */
export function feedsInTurn(feeds) {
  const [[name, first]] = Object.entries(feeds);
  const data = first.data.toReversed();
  // To a network with seeded weights, one image of noise looks much like another.
  if (data instanceof Float32Array) for (let i = 0; i < data.length; i++) data[i] *= 2;
  const other = /** @type {typeof first} */ ({ ...first, data });
  return [feeds, { ...feeds, [name]: other }];
}
