import { agree } from "../cases.mjs";
import { floats, scalar, tensor, uniform } from "../tensors.mjs";

const [heads, shared, depth, longest] = [4, 2, 32, 40];

// `lengths` count the new tokens too. A `capacity` past the longest is a buffer that the past and
// the present share.
const stages = {
  "a prompt": { newTokens: 33, lengths: [33], capacity: 0 },
  "a prompt in a shared buffer": { newTokens: 4, lengths: [4, 4], capacity: 7 },
  "one more token": { newTokens: 1, lengths: [6, 6], capacity: 5 },
  "one more token in a shared buffer": { newTokens: 1, lengths: [6, 3], capacity: 9 },
  "a later prompt": { newTokens: 3, lengths: [8], capacity: 5 },
  "a prompt with an empty key": { newTokens: 4, newKeys: 0, lengths: [4], capacity: 4 },
  "a later prompt with an empty key": { newTokens: 3, newKeys: 0, lengths: [8], capacity: 8 },
  "an empty key in a shared buffer": { newTokens: 1, newKeys: 0, lengths: [6, 3], capacity: 9 },
};

const variants = {
  plain: {},
  packed: { isPacked: true, pairs: depth / 2 },
  rotary: { pairs: depth / 2 },
  "partly rotary": { pairs: 8, attributes: { rotary_interleaved: 1 } },
  window: { attributes: { local_window_size: 2 } },
  capped: { attributes: { softcap: { float: 1.5 }, scale: { float: 0.7 } } },
  smooth: { attributes: { smooth_softmax: 1 } },
  sinks: { hasSinks: true },
  biased: { hasBias: true },
  scores: { hasBias: true, attributes: { qk_output: 1, local_window_size: 3 } },
  weights: { hasSinks: true, attributes: { qk_output: 2 } },
};

function check(stage, label, { isPacked, pairs, positions, hasSinks, hasBias, attributes }) {
  const { newTokens, newKeys = newTokens, lengths, capacity } = stage;
  if (isPacked && newKeys === 0) return;
  // onnxruntime leaves the scores of a shorter sequence's padding unset.
  if (attributes?.qk_output && new Set(lengths).size > 1) return;
  const batch = lengths.length;
  const total = Math.max(...lengths);
  const tokens = (count, length = newTokens) => floats(batch, length, count * depth);
  const cache = () => (capacity > 0 ? floats(batch, shared, capacity, depth) : null);
  const angles = () => pairs && floats(longest, pairs);
  const lastPositions = lengths.map((length) => length - 1);
  agree("com.microsoft.GroupQueryAttention", label, {
    inputs: [
      ...(isPacked
        ? [tokens(heads + 2 * shared), null, null]
        : [tokens(heads), tokens(shared, newKeys), tokens(shared, newKeys)]),
      cache(),
      cache(),
      tensor("int32", lastPositions),
      scalar("int32", total),
      angles(),
      angles(),
      positions,
      hasBias && floats(1, heads, newTokens, total),
      hasSinks && floats(heads),
    ],
    attributes: { num_heads: heads, kv_num_heads: shared, do_rotary: pairs ? 1 : 0, ...attributes },
    outputs: Array(attributes?.qk_output ? 4 : 3).fill("float32"),
  });
}

for (const [when, stage] of Object.entries(stages)) {
  for (const [how, variant] of Object.entries(variants)) check(stage, `${when}, ${how}`, variant);
}

check({ newTokens: 4, lengths: [2, 4], capacity: 0 }, "a padded prompt", { pairs: 8 });
check(stages["a later prompt"], "given positions", {
  pairs: 8,
  positions: uniform("int64", [1, 3], 0, longest),
});
