// Tiny language models, each as the files of its folder on the hub. A token is a byte, or special.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { temporaryFolder } from "./files.mjs";
import { writeOnnx } from "./onnx_writer.mjs";

/** @typedef {Record<string, string | Uint8Array | object | undefined>} Files An object stands for its JSON. */

export const [startToken, endToken] = [256, 257];
/** The last two ids have no token, as where a vocabulary is padded. */
export const vocabularySize = 260;

/** @param {string} text */
export const bytesOf = (text) => [...new TextEncoder().encode(text)];

/** The characters that stand for the bytes in GPT-2's vocabulary. */
function byteCharacters() {
  let spare = 256;
  return Array.from({ length: 256 }, (_, byte) => {
    const isVisible = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
    return String.fromCharCode(isVisible ? byte : spare++);
  });
}

const byteLevel = { type: "ByteLevel", add_prefix_space: false, use_regex: true };

export const byteTokenizer = {
  added_tokens: ["<s>", "</s>"].map((content, i) => ({
    id: startToken + i,
    content,
    special: true,
  })),
  normalizer: null,
  pre_tokenizer: byteLevel,
  post_processor: null,
  decoder: byteLevel,
  model: {
    type: "BPE",
    vocab: Object.fromEntries(byteCharacters().map((character, byte) => [character, byte])),
    merges: [],
  },
};

export const chatTemplate =
  "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}" +
  "{% if add_generation_prompt %}assistant: {% endif %}";

/** @param {Uint8Array} model @param {number} contextLength @returns {Files} */
const filesFor = (model, contextLength) => ({
  "onnx/model.onnx": model,
  "config.json": { max_position_embeddings: contextLength, num_attention_heads: 2, hidden_size: 8 },
  "tokenizer.json": byteTokenizer,
  "tokenizer_config.json": { bos_token: "<s>", eos_token: "</s>", chat_template: chatTemplate },
});

/** @param {Files} files */
export function contentsOf(files) {
  const present = Object.entries(files).filter(([, file]) => file !== undefined);
  return present.map(([name, file]) => {
    const isRaw = typeof file === "string" || file instanceof Uint8Array;
    return /** @type {const} */ ([name, isRaw ? file : JSON.stringify(file)]);
  });
}

/** @param {string} folder @param {Files} files */
export function writeFiles(folder, files) {
  for (const [name, contents] of contentsOf(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

/** @param {import("node:test").TestContext} t @param {Files} files */
export const modelFolder = (t, files) => writeFiles(temporaryFolder(t), files);

function graphWriter() {
  /** @type {import("./onnx_writer.mjs").Node[]} */
  const nodes = [];
  /** @type {Record<string, any>} */
  const constants = {};
  let seed = 1;
  /** @param {string} type @param {number[]} shape @param {ArrayBufferView} data */
  function constant(type, shape, data) {
    const name = `c${Object.keys(constants).length}`;
    constants[name] = { type, shape, data };
    return name;
  }
  return {
    nodes,
    constants,
    /** @param {string} op @param {string[]} inputs @param {any} [attributes] */
    add(op, inputs, attributes, output = `v${nodes.length}`) {
      nodes.push({ op, inputs, outputs: [output], attributes });
      return output;
    },
    /** @param {number[]} shape @param {number[]} values */
    floats: (shape, values) => constant("float32", shape, Float32Array.from(values)),
    /** @param {number | number[]} values */
    integers: (values) =>
      constant(
        "int64",
        Array.isArray(values) ? [values.length] : [],
        BigInt64Array.from([values].flat(), BigInt),
      ),
    /** @param {number} rows @param {number} columns */
    random(rows, columns) {
      const data = new Float32Array(rows * columns).map(() => {
        seed = (seed * 48271) % 2147483647;
        return seed / 2 ** 30 - 1;
      });
      return constant("float32", [rows, columns], data);
    },
  };
}

/**
 * Has no cache. `rows[i]` are its logits after `i + 1` tokens, whichever those are.
 * @param {number[][]} rows
 */
export function tableModel(rows) {
  const { add, floats, ...graph } = graphWriter();
  add("Gather", [floats([rows.length, rows[0].length], rows.flat()), "position_ids"], {}, "logits");
  const model = writeOnnx({
    ...graph,
    inputs: { input_ids: ["int64", [1, "n"]], position_ids: ["int64", [1, "n"]] },
    outputs: { logits: ["float32"] },
  });
  return filesFor(model, rows.length + 1);
}

/** Goes on with `tokens` after a prompt of `promptLength`. @param {number[]} tokens */
export function reciter(tokens, promptLength = 1) {
  const all = [...Array(promptLength - 1).fill(0), ...tokens];
  return tableModel(
    all.map((token) => Array.from({ length: vocabularySize }, (_, id) => (id === token ? 50 : 0))),
  );
}

/**
 * Two layers of attention with random weights, which are the same for all options. It writes lower
 * case letters, and never ends.
 * @param {object} [options]
 * @param {boolean} [options.hasCache]
 * @param {boolean} [options.hasPositions] Whether it takes `position_ids` and `attention_mask`.
 * @param {boolean} [options.isMerged] Its branch for a cache has no causal mask, as in old exports.
 * @param {boolean} [options.keepsLogits] Whether it takes `num_logits_to_keep`.
 * @param {boolean} [options.isRecurrent] Adds a state that sums all tokens so far.
 * @param {"float32" | "float16"} [options.type] Of the cache and the logits.
 * @param {"int64" | "int32"} [options.integer]
 * @param {(string | number)[]} [options.cacheShape]
 * @param {number} [options.contextLength]
 * @param {number} [options.ballast] The rows of a product that only makes each run take longer.
 */
export function transformer({
  hasCache = true,
  hasPositions = true,
  isMerged = false,
  keepsLogits = false,
  isRecurrent = false,
  type = "float32",
  integer = "int64",
  cacheShape = ["batch", 2, "past_sequence_length", 4],
  contextLength = 700,
  ballast = 0,
} = {}) {
  const { add, floats, integers, random, ...graph } = graphWriter();
  /** @type {Record<string, any>} */
  const inputs = { input_ids: [integer, ["batch", "n"]] };
  /** @type {Record<string, any>} */
  const outputs = { logits: [type, ["batch", "rows", vocabularySize]] };
  /** @param {string} name @param {string} inputType @param {(string | number)[]} shape */
  function input(name, inputType, shape) {
    inputs[name] = [inputType, shape];
    return name;
  }
  /** @param {string} x @param {string} [name] */
  const stored = (x, name) => add("Cast", [x], { to: type === "float16" ? 10 : 1 }, name);
  /** @param {string} x */
  const widened = (x) => add("Cast", [x], { to: 1 });
  /** @param {string} x @param {number} axis */
  const sizeOf = (x, axis) => add("Gather", [add("Shape", [x]), integers(axis)]);

  const past = hasCache ? sizeOf("past_key_values.0.key", 2) : integers(0);
  const total = add("Add", [past, sizeOf("input_ids", 1)]);
  const rows = add("Range", [past, total, integers(1)]);
  const columns = add("Range", [integers(0), total, integers(1)]);
  let visible = add("LessOrEqual", [columns, add("Unsqueeze", [rows, integers([1])])]);
  if (isMerged) {
    const withoutPast = add("And", [visible, add("GreaterOrEqual", [columns, past])]);
    visible = add("Or", [withoutPast, input("use_cache_branch", "bool", [1])]);
  }
  if (hasPositions) {
    const mask = input("attention_mask", integer, ["batch", "total"]);
    visible = add("And", [visible, add("Cast", [mask], { to: 9 })]);
  }
  const positions = hasPositions ? input("position_ids", integer, ["batch", "n"]) : rows;
  const [toHeads, swap] = [integers([1, -1, 2, 4]), { perm: [0, 2, 1, 3] }];
  let x = add("Gather", [random(vocabularySize, 8), "input_ids"]);

  for (const layer of [0, 1]) {
    const [query, key, value] = ["query", "key", "value"].map((part) => {
      const heads = add(
        "Transpose",
        [add("Reshape", [add("MatMul", [x, random(8, 8)]), toHeads])],
        swap,
      );
      if (part === "query") return heads;
      if (!hasCache) return widened(stored(heads));
      const [before, after] = [`past_key_values.${layer}.${part}`, `present.${layer}.${part}`];
      outputs[after] = [type];
      return widened(
        add("Concat", [input(before, type, cacheShape), stored(heads)], { axis: 2 }, after),
      );
    });
    const scores = add("MatMul", [query, add("Transpose", [key], { perm: [0, 1, 3, 2] })]);
    const weights = add("Softmax", [add("Where", [visible, scores, floats([], [-1e9])])]);
    const mixed = add("Transpose", [add("MatMul", [weights, value])], swap);
    // Waves of the position, so that no table bounds the context.
    const angles = add("Mul", [
      add("Unsqueeze", [widened(positions), integers([-1])]),
      random(1, 8),
    ]);
    const joined = add("Reshape", [mixed, integers([1, -1, 8])]);
    x = add("Add", [add("Add", [x, joined]), add("Sin", [angles])]);
  }
  const head = random(8, vocabularySize);
  if (isRecurrent) {
    let sums = add("CumSum", [x, integers(1)]);
    if (hasCache) {
      sums = add("Add", [sums, input("past_conv.2", "float32", ["batch", 1, 8])]);
      add("Gather", [sums, integers([-1])], { axis: 1 }, "present_conv.2");
      outputs["present_conv.2"] = ["float32"];
    }
    x = add("Add", [x, add("Sin", [sums])]);
  }
  if (keepsLogits) {
    const count = add("Reshape", [input("num_logits_to_keep", "int64", []), integers([1])]);
    x = add("Slice", [x, add("Neg", [count]), integers([2 ** 30]), integers([1])]);
  }
  if (ballast > 0) {
    const wide = add("Expand", [add("ReduceMax", [x]), integers([1, ballast, 128])]);
    const sum = add("ReduceMax", [add("Tanh", [add("MatMul", [wide, random(128, 128)])])]);
    x = add("Add", [x, add("Mul", [sum, floats([], [1e-30])])]);
  }
  const bias = Array.from({ length: vocabularySize }, (_, id) =>
    id >= 97 && id <= 122 ? 0 : -200,
  );
  stored(add("Add", [add("MatMul", [x, head]), floats([vocabularySize], bias)]), "logits");
  return filesFor(writeOnnx({ ...graph, inputs, outputs }), contextLength);
}
