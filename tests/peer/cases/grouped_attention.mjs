import { agree } from "../compare.mjs";
import { floats, scalar, tensor, uniform } from "../tensors.mjs";

const [heads, shared, depth, longest] = [4, 2, 32, 40];

// `lengths` count the fresh tokens too. A `room` past the longest is a buffer that the past and
// the present share.
const stages = {
  "a prompt": { fresh: 33, lengths: [33], room: 0 },
  "a prompt in a shared buffer": { fresh: 4, lengths: [4, 4], room: 7 },
  "one more token": { fresh: 1, lengths: [6, 6], room: 5 },
  "one more token in a shared buffer": { fresh: 1, lengths: [6, 3], room: 9 },
  "a later prompt": { fresh: 3, lengths: [8], room: 5 },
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
};

function check(stage, label, { isPacked, pairs, positions, hasSinks, hasBias, attributes }) {
  const { fresh, lengths, room } = stage;
  const batch = lengths.length;
  const total = Math.max(...lengths);
  const tokens = (count) => floats(batch, fresh, count * depth);
  const cache = () => (room > 0 ? floats(batch, shared, room, depth) : null);
  const angles = () => pairs && floats(longest, pairs);
  const lastPositions = lengths.map((length) => length - 1);
  agree("com.microsoft.GroupQueryAttention", label, {
    inputs: [
      ...(isPacked
        ? [tokens(heads + 2 * shared), null, null]
        : [heads, shared, shared].map(tokens)),
      cache(),
      cache(),
      tensor("int32", lastPositions),
      scalar("int32", total),
      angles(),
      angles(),
      positions,
      hasBias && floats(1, heads, fresh, total),
      hasSinks && floats(heads),
    ],
    attributes: { num_heads: heads, kv_num_heads: shared, do_rotary: pairs ? 1 : 0, ...attributes },
    outputs: ["float32", "float32", "float32"],
  });
}

for (const [when, stage] of Object.entries(stages)) {
  for (const [how, variant] of Object.entries(variants)) check(stage, `${when}, ${how}`, variant);
}

check({ fresh: 4, lengths: [2, 4], room: 0 }, "a padded prompt", { pairs: 8 });
check(stages["a later prompt"], "given positions", {
  pairs: 8,
  positions: uniform("int64", [1, 3], 0, longest),
});
