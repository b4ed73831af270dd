// A tiny Llama with random weights, in the operators and with the names of onnxruntime's model builder.
import { randomNumbers } from "../models/inputs.mjs";
import { byteTokenizer, chatTemplate, vocabularySize } from "./language_models.mjs";
import { pack } from "./narrow_types.mjs";
import { typeNumber, writeOnnx } from "./onnx_writer.mjs";

/** Rounds towards zero, and gives zero for a number that would be subnormal. @param {number} value */
function halfBits(value) {
  const [bits] = new Uint32Array(Float32Array.of(value).buffer);
  const magnitude = ((bits & 0x7fffffff) >> 13) - (112 << 10);
  return ((bits >>> 16) & 0x8000) | (magnitude < 1024 ? 0 : magnitude);
}

/** A number that float16 holds exactly, so that both types of the model have the same weights. */
const coarse = (/** @type {number} */ value) => Math.round(value * 512) / 512;

const defaults = {
  /** Of the activations, the scales, the cache and the logits: "float32" or "float16". */
  type: "float32",
  /**
   * How a product has its matrix: "MatMulNBits", "DequantizeLinear" before a MatMul, or "plain" for
   * floats. The three have the same values.
   */
  weights: "MatMulNBits",
  hasZeroPoints: false,
  /** Whether the embeddings are read by GatherBlockQuantized. */
  hasQuantizedTable: false,
  /** Whether GroupQueryAttention rotates its inputs itself. Then there are no `position_ids`. */
  rotatesInAttention: false,
  /** Whether one product gives queries, keys and values. It needs `rotatesInAttention`. */
  isPacked: false,
  /** That of MatMulNBits. At 4, onnxruntime rounds the activations to 8 bits. */
  accuracyLevel: 0,
  layers: 2,
  heads: 4,
  keyHeads: 2,
  headSize: 16,
  innerSize: 96,
  blockSize: 32,
  contextLength: 256,
  seed: 1,
};

/** @typedef {typeof defaults} Settings */

/** Adds nodes and constants. @param {Settings} settings */
function llamaWriter({ type, weights, hasZeroPoints, accuracyLevel, blockSize, seed }) {
  /** @type {import("./onnx_writer.mjs").Node[]} */
  const nodes = [];
  /** @type {Record<string, any>} */
  const constants = {};
  const random = randomNumbers(seed);
  /** @param {number} length @param {(i: number) => number} make */
  const list = (length, make) => Array.from({ length }, (_, i) => make(i));

  /** @param {string} name @param {string} elementType @param {number[]} shape @param {number[]} values */
  function constant(name, elementType, shape, values) {
    /** @type {Record<string, () => ArrayBufferView>} */
    const converters = {
      float32: () => Float32Array.from(values),
      float16: () => Uint16Array.from(values, halfBits),
      int64: () => BigInt64Array.from(values, BigInt),
      uint4: () => pack({ type: "uint4", shape, data: values }).data,
      // Two quantized values to a byte.
      uint8: () => pack({ type: "uint4", shape, data: values }).data,
    };
    constants[name] = { type: elementType, shape, data: converters[elementType]() };
    return name;
  }

  /** @param {string} op @param {string} name @param {string[]} inputs @param {any} [attributes] */
  function add(op, name, inputs, attributes, outputs = [`${name}/output_0`]) {
    nodes.push({ op, name, inputs, outputs, attributes });
    return outputs[0];
  }

  /** A matrix whose rows are quantized in blocks. @param {number} rows @param {number} depth */
  function quantized(rows, depth, deviation = depth ** -0.5) {
    const blocks = depth / blockSize;
    const values = list(rows * depth, () => 8 + Math.round(7 * random()));
    const scales = list(rows * blocks, () => coarse((deviation / 4) * (1 + random() / 2)));
    const zeros = list(rows * blocks, () => 8 + Math.round(random()) * Number(hasZeroPoints));
    const blockOf = (/** @type {number} */ i) => Math.floor(i / blockSize);
    const floats = values.map((value, i) => (value - zeros[blockOf(i)]) * scales[blockOf(i)]);
    return { blocks, values, scales, zeros, floats };
  }

  /** @param {string} path Such as "/lm_head". @param {string} x @param {number} K @param {number} N */
  function linear(path, x, K, N, output = `${path}/MatMul/output_0`) {
    const name = `${path.slice(1).replaceAll("/", ".")}.MatMul.weight`;
    const { blocks, values, scales, zeros, floats } = quantized(N, K);
    /** @param {string} suffix @param {string} elementType @param {number[]} all Has `N` rows. */
    function transposed(suffix, elementType, all) {
      const rows = all.length / N;
      const moved = list(all.length, (i) => all[(i % N) * rows + Math.floor(i / N)]);
      return constant(name + suffix, elementType, [rows, N], moved);
    }
    if (weights === "plain")
      return add("MatMul", `${path}/MatMul`, [x, transposed("", type, floats)], {}, [output]);
    if (weights === "DequantizeLinear") {
      const parts = [
        transposed("_DQ_Q4", "uint4", values),
        transposed("_DQ_scales", type, scales),
        transposed("_DQ_zero_points", "uint4", zeros),
      ];
      const attributes = { axis: 0, block_size: blockSize };
      const matrix = add("DequantizeLinear", `${path}/MatMul_DQ_Q4`, parts, attributes);
      return add("MatMul", `${path}/MatMul_matmul_Q4`, [x, matrix], {}, [output]);
    }
    const inputs = [
      x,
      constant(`${name}_Q4`, "uint8", [N, blocks, blockSize / 2], values),
      constant(`${name}_scales`, type, [N * blocks], scales),
    ];
    if (hasZeroPoints) {
      const even = blocks + (blocks % 2);
      const padded = list(N * even, (i) => zeros[Math.floor(i / even) * blocks + (i % even)] ?? 0);
      inputs.push(constant(`${name}_zero_points`, "uint8", [(N * even) / 2], padded));
    }
    const attributes = { K, N, bits: 4, block_size: blockSize, accuracy_level: accuracyLevel };
    return add("com.microsoft.MatMulNBits", `${path}/MatMul_Q4`, inputs, attributes, [output]);
  }

  return { nodes, constants, random, list, constant, add, quantized, linear };
}

/** @param {Settings} settings */
function writeLlama(settings) {
  const { type, layers, heads, keyHeads, headSize, innerSize, contextLength } = settings;
  const { random, list, constant, add, quantized, linear, ...graph } = llamaWriter(settings);
  const [width, keyWidth] = [heads * headSize, keyHeads * headSize];
  const tokens = ["batch_size", "sequence_length"];
  /** @type {Record<string, any>} */
  const inputs = {
    input_ids: ["int64", tokens],
    attention_mask: ["int64", ["batch_size", "total_sequence_length"]],
    ...(settings.rotatesInAttention ? {} : { position_ids: ["int64", tokens] }),
  };
  /** @type {Record<string, any>} */
  const outputs = { logits: [type, [...tokens, vocabularySize]] };

  const mask = "/model/attn_mask_reformat/attn_mask_subgraph";
  const one = constant("/model/constants/INT64/[1]", "int64", [1], [1]);
  const counts = add("ReduceSum", `${mask}/ReduceSum`, ["attention_mask", one]);
  const sizes = add("Shape", `${mask}/Shape`, ["attention_mask"]);
  const lengths = [
    add("Sub", `${mask}/Sub`, [counts, one]),
    add("Gather", `${mask}/Gather`, [
      sizes,
      constant("/model/constants/INT64/1", "int64", [], [1]),
    ]),
  ].map((length, i) => add("Cast", `${mask}/Cast_${i}`, [length], { to: typeNumber("int32") }));

  const pairs = headSize / 2;
  const angle = (/** @type {number} */ i) => Math.floor(i / pairs) / 1e4 ** ((i % pairs) / pairs);
  const rotations = [Math.cos, Math.sin].map((wave) => {
    const values = list(contextLength * pairs, (i) => coarse(wave(angle(i))));
    return constant(`${wave.name}_cache`, type, [contextLength, pairs], values);
  });

  function embed() {
    const [name, shape] = ["model.embed_tokens.weight", [vocabularySize, width]];
    const { blocks, values, scales, zeros, floats } = quantized(vocabularySize, width, 1);
    if (!settings.hasQuantizedTable) {
      const table = constant(name, type, shape, floats);
      return add("Gather", "/model/embed_tokens/Gather", [table, "input_ids"]);
    }
    const parts = [
      constant(`${name}_Q4`, "uint4", shape, values),
      "input_ids",
      constant(`${name}_scales`, type, [vocabularySize, blocks], scales),
      constant(`${name}_zero_points`, "uint4", [vocabularySize, blocks], zeros),
    ];
    const attributes = { gather_axis: 0, quantize_axis: 1, block_size: settings.blockSize };
    const op = "com.microsoft.GatherBlockQuantized";
    return add(op, "/model/embed_tokens/Gather_Q4", parts, attributes);
  }

  let residual = embed();
  /** Adds `x`, if there is one, to the residual, and normalizes that. @param {string} path @param {string} [x] */
  function normalize(path, x) {
    const values = list(width, () => coarse(1 + random() / 4));
    const scale = constant(`${path.slice(1).replaceAll("/", ".")}.weight`, type, [width], values);
    const epsilon = { float: 1e-5 };
    if (x === undefined) {
      const attributes = { epsilon, axis: -1, stash_type: 1 };
      return add(
        "SimplifiedLayerNormalization",
        `${path}/LayerNorm`,
        [residual, scale],
        attributes,
      );
    }
    const parts = [residual, x, scale];
    residual = `${path}/output_3`;
    const op = "com.microsoft.SkipSimplifiedLayerNormalization";
    const results = [`${path}/output_0`, "", "", residual];
    return add(op, `${path}/SkipLayerNorm`, parts, { epsilon }, results);
  }

  /** @param {number} layer @param {string} x */
  function attend(layer, x) {
    const path = `/model/layers.${layer}/attn`;
    const parts = settings.isPacked
      ? [linear(`${path}/qkv_proj`, x, width, width + 2 * keyWidth), "", ""]
      : ["q", "k", "v"].map((part) => {
          const y = linear(`${path}/${part}_proj`, x, width, part === "q" ? width : keyWidth);
          if (part === "v" || settings.rotatesInAttention) return y;
          const name = `${path}/${part}_rotary/RotaryEmbedding`;
          return add("com.microsoft.RotaryEmbedding", name, [y, "position_ids", ...rotations]);
        });
    const results = [`${path}/GroupQueryAttention/output_0`];
    for (const part of ["key", "value"]) {
      const [past, present] = [`past_key_values.${layer}.${part}`, `present.${layer}.${part}`];
      inputs[past] = [type, ["batch_size", keyHeads, "past_sequence_length", headSize]];
      outputs[present] = [type, ["batch_size", keyHeads, "total_sequence_length", headSize]];
      parts.push(past);
      results.push(present);
    }
    parts.push(...lengths, ...(settings.rotatesInAttention ? rotations : []));
    const attributes = {
      num_heads: heads,
      kv_num_heads: keyHeads,
      scale: { float: headSize ** -0.5 },
      local_window_size: -1,
      do_rotary: Number(settings.rotatesInAttention),
      rotary_interleaved: 0,
    };
    const op = "com.microsoft.GroupQueryAttention";
    const mixed = add(op, `${path}/GroupQueryAttention`, parts, attributes, results);
    return linear(`${path}/o_proj`, mixed, width, width);
  }

  /** @param {string} path @param {string} x */
  function feedForward(path, x) {
    const gate = linear(`${path}/gate_proj`, x, width, innerSize);
    const up = linear(`${path}/up_proj`, x, width, innerSize);
    const sigmoid = add("Sigmoid", `${path}/act_fn/Sigmoid`, [gate]);
    const activated = add("Mul", `${path}/act_fn/Mul`, [gate, sigmoid]);
    const gated = add("Mul", `${path}/Mul`, [activated, up]);
    return linear(`${path}/down_proj`, gated, innerSize, width);
  }

  /** @type {string | undefined} */
  let x;
  for (let layer = 0; layer < layers; layer++) {
    const path = `/model/layers.${layer}`;
    x = attend(layer, normalize(`${path}/input_layernorm`, x));
    x = feedForward(`${path}/mlp`, normalize(`${path}/post_attention_layernorm`, x));
  }
  const hidden = normalize(`/model/layers.${layers}/final_norm_layernorm`, x);
  linear("/lm_head", hidden, width, vocabularySize, "logits");
  return writeOnnx({ ...graph, inputs, outputs, opset: 21 });
}

/** Its vocabulary is that of `byteTokenizer`. @param {Partial<Settings>} [options] */
export function tinyLlama(options) {
  const settings = { ...defaults, ...options };
  const { type, layers, heads, keyHeads, headSize, contextLength } = settings;
  const bytes = writeLlama(settings);
  const caches = Array.from({ length: layers }, (_, i) => [`${i}.key`, `${i}.value`]).flat();
  return {
    bytes,
    outputNames: ["logits", ...caches.map((cache) => `present.${cache}`)],
    /** Its folder on the hub, for `modelFolder`. */
    files: {
      "onnx/model.onnx": bytes,
      "config.json": {
        max_position_embeddings: contextLength,
        num_attention_heads: heads,
        num_key_value_heads: keyHeads,
        hidden_size: heads * headSize,
      },
      "tokenizer.json": byteTokenizer,
      "tokenizer_config.json": { bos_token: "<s>", eos_token: "</s>", chat_template: chatTemplate },
    },
    /** The inputs for a batch of prompts of one length, with empty caches. @param {...number[]} rows */
    feeds(...rows) {
      /** @param {(token: number, position: number) => number} make */
      const integers = (make) => ({
        type: "int64",
        shape: [rows.length, rows[0].length],
        data: BigInt64Array.from(
          rows.flatMap((row) => row.map(make)),
          BigInt,
        ),
      });
      const data = type === "float16" ? new Uint16Array() : new Float32Array();
      const empty = { type, shape: [rows.length, keyHeads, 0, headSize], data };
      return {
        input_ids: integers((token) => token),
        attention_mask: integers(() => 1),
        ...(settings.rotatesInAttention ? {} : { position_ids: integers((_, i) => i) }),
        ...Object.fromEntries(caches.map((cache) => [`past_key_values.${cache}`, empty])),
      };
    },
  };
}
