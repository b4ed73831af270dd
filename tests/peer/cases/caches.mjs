// Key-value caches that do more than grow, each through a prompt and the steps that follow it.
import { agree, agreeInSteps, combinations } from "../cases.mjs";
import { floats, scalar, tensor, uniform } from "../tensors.mjs";

const [heads, shared, depth] = [4, 2, 32];
const length = (count) => tensor("int32", [count]);

for (const { op, beams, isMasked } of combinations({
  op: ["MultiHeadAttention", "DecoderMaskedMultiHeadAttention"],
  beams: [1, 3],
  isMasked: [false, true],
})) {
  const isDecoder = op !== "MultiHeadAttention";
  const [batch, capacity] = [2 * beams, 9];
  let past = isDecoder ? 2 : 0;
  const steps = (isDecoder ? [1, 1, 1] : [4, 1, 2, 1, 1]).map((tokens) => {
    const parts = [0, 1, 2].map(() => floats(batch, tokens, heads * depth));
    const pasts = [0, 1].map(() => floats(batch, heads, capacity, depth));
    const before = length(past);
    past += tokens;
    const bias = isMasked && floats(3 * heads * depth);
    const masks = [
      isMasked && uniform("int32", [batch, past], 0.8, 2),
      // With beams, onnxruntime gives every sequence the bias of the first.
      isMasked && floats(beams > 1 ? 1 : batch, heads, tokens, past),
    ];
    const sources = beams > 1 && uniform("int32", [2, beams, capacity], 0, beams);
    return isDecoder
      ? [...parts, ...masks, ...pasts, before, length(beams), sources, bias]
      : [...parts, bias, ...masks, ...pasts, before, sources];
  });
  agreeInSteps(`com.microsoft.${op}`, `${beams} beams, ${isMasked ? "masked" : "plain"}`, {
    steps,
    carried: isDecoder ? { 5: 1, 6: 2 } : { 6: 1, 7: 2 },
    attributes: {
      num_heads: heads,
      ...(isDecoder ? { past_present_share_buffer: 1, output_qk: 1 } : { unidirectional: 1 }),
    },
    outputs: Array(isDecoder ? 4 : 3).fill("float32"),
  });
}

agree("com.microsoft.DecoderMaskedMultiHeadAttention", "over an encoder's keys", {
  inputs: [
    floats(2, 1, heads * depth),
    floats(2, heads, 7, depth),
    floats(2, heads, 7, depth),
    uniform("int32", [2, 7], 0.6, 2),
    ...Array(6).fill(null),
    floats(3 * heads * depth),
  ],
  attributes: { num_heads: heads, output_qk: 1, scale: { float: 0.4 } },
  outputs: ["float32", null, null, "float32"],
});

const formats = {
  floats: { type: "float32" },
  "8 bits": { type: "int8", bits: 8, scales: [1] },
  "8 bits by channel": { type: "int8", bits: 8, scales: [1, shared, 1, depth] },
  "4 bits": { type: "uint8", bits: 4, scales: [1] },
  "4 bits by channel": { type: "uint8", bits: 4, scales: [shared, 1, depth] },
};
// Each step lists the sequences' lengths. Its new tokens take the longest there from the step before.
const caches = {
  growing: { capacity: 0, lengths: [[5], [6], [9], [10]] },
  "in a buffer": {
    capacity: 8,
    lengths: [
      [3, 5],
      [4, 6],
      [5, 7],
    ],
  },
  "as long as its window": { capacity: 4, window: 4, lengths: [[3], [4], [5], [7], [8], [17]] },
  "longer than its window": { capacity: 6, window: 4, lengths: [[11], [12], [13], [15], [16]] },
  "a window of a ragged batch": {
    capacity: 5,
    window: 3,
    lengths: [
      [4, 4],
      [5, 3],
      [6, 4],
      [7, 5],
    ],
  },
};

for (const [format, { type, bits, scales }] of Object.entries(formats)) {
  for (const [kind, { capacity, window, lengths }] of Object.entries(caches)) {
    if (!bits && !window) continue;
    const batch = lengths[0].length;
    const pasts = [0, 1].map(() =>
      uniform(type, [batch, shared, capacity, bits === 4 ? depth / 2 : depth], 0, 99),
    );
    const angles = [0, 1].map(() => floats(20, depth / 2));
    const units = [0, 1].map(
      () => bits && uniform("float32", scales, 1 / 2 ** bits, 4 / 2 ** bits),
    );
    const sinks = floats(heads);
    let past = 0;
    const steps = lengths.map((counts) => {
      const total = Math.max(...counts);
      const tokens = total - past;
      past = total;
      return [
        ...[heads, shared, shared].map((count) => floats(batch, tokens, count * depth)),
        ...pasts,
        tensor(
          "int32",
          counts.map((count) => count - 1),
        ),
        scalar("int32", total),
        ...angles,
        null,
        floats(1, batch > 1 ? 1 : heads, tokens, total),
        sinks,
        ...units,
      ];
    });
    const granularity = scales?.length > 1 ? "PER_CHANNEL" : "PER_TENSOR";
    agreeInSteps("com.microsoft.GroupQueryAttention", `a cache of ${format}, ${kind}`, {
      steps,
      carried: { 3: 1, 4: 2 },
      // The rows of a window that are not in use may hold anything.
      compared: window ? ["y0"] : undefined,
      attributes: {
        num_heads: heads,
        kv_num_heads: shared,
        do_rotary: 1,
        ...(window && { sliding_window_cache: 1, local_window_size: window }),
        ...(bits && {
          kv_cache_bit_width: bits,
          k_quant_type: granularity,
          v_quant_type: granularity,
        }),
      },
      outputs: ["float32", type, type],
    });
  }
}
