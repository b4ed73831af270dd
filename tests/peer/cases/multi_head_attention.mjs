// MultiHeadAttention, and Attention, which is a projection before it.
import { agree } from "../cases.mjs";
import { floats, tensor, uniform } from "../tensors.mjs";

const [batch, heads, depth, features] = [2, 3, 4, 7];
const width = heads * depth;

const masks = {
  none: () => null,
  ends: (_, keys) => tensor("int32", [keys, keys - 2]),
  "ends and starts": (_, keys) => tensor("int32", [keys - 1, keys, 1, 2]),
  keys: (_, keys) => uniform("int32", [batch, keys], 0.6, 2),
  "queries and keys": (queries, keys) => uniform("int32", [batch, queries, keys], 0.6, 2),
};

// 33 queries are more than one tile of scores.
const cases = [
  ...Object.keys(masks).flatMap((mask) => [
    { mask },
    { mask, past: 3, attributes: { unidirectional: 1 } },
  ]),
  { mask: "keys", attributes: { mask_filter_value: { float: -2 }, scale: { float: 0.9 } } },
  { mask: "keys", queries: 33, attributes: { unidirectional: 1 } },
  { mask: "keys", queries: 1, past: 6, attributes: { unidirectional: 1 } },
  { mask: "keys", biasedBy: [batch, heads] },
  { biasedBy: [1, heads] },
  { biasedBy: [batch, 1] },
  { valueDepth: 6 },
];

for (const { attributes, ...setting } of cases) {
  const { mask = "none", queries = 5, past = 0, biasedBy, valueDepth = depth } = setting;
  const label = JSON.stringify(setting).replaceAll('"', "");
  const widths = [width, width, heads * valueDepth];
  const projected = 2 * width + widths[2];
  const bias = floats(projected);
  const hidden = masks[mask](queries, past + queries);
  const added = biasedBy && floats(...biasedBy, queries, past + queries);
  const cache = (...halves) => (past > 0 ? floats(...halves, batch, heads, past, depth) : null);

  // onnxruntime takes starts only in Attention.
  if (mask !== "ends and starts") {
    const parts = widths.map((size) => floats(batch, queries, size));
    agree("com.microsoft.MultiHeadAttention", label, {
      inputs: [...parts, bias, hidden, added, cache(), cache()],
      attributes: { num_heads: heads, ...attributes },
      outputs: Array(past > 0 ? 3 : 1).fill("float32"),
    });
  }
  const [x, weights] = [floats(batch, queries, features), floats(features, projected)];
  const sizes = valueDepth === depth ? {} : { qkv_hidden_sizes: widths };
  agree("com.microsoft.Attention", label, {
    inputs: [x, weights, bias, hidden, cache(2), added],
    attributes: { num_heads: heads, ...sizes, ...attributes },
    outputs: Array(past > 0 ? 2 : 1).fill("float32"),
  });
}

for (const [label, shape, bias] of [
  ["more keys than queries, without a bias", [batch, 9, width], null],
  ["keys and values already cut into heads", [batch, heads, 9, depth], floats(3 * width)],
]) {
  agree("com.microsoft.MultiHeadAttention", label, {
    inputs: [floats(batch, 2, width), floats(...shape), floats(...shape), bias],
    attributes: { num_heads: heads },
  });
}
