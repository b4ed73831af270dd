// The language models whose adapters are trained.

export const rank = 8;
export const manyTokens = 128;
export const fewTokens = 8;

export const adapterCases = [
  { name: "SmolLM2-135M, GroupQueryAttention", model: "smollm2_gqa" },
  { name: "SmolLM2-135M, a float32 table", model: "smollm2_float_table" },
  { name: "SmolLM2-135M, plain", model: "smollm2_plain" },
];
