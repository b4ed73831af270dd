import { agree, combinations } from "../cases.mjs";
import { floats, tensor, uniform } from "../tensors.mjs";

const [batch, heads, length, depth, longest] = [2, 3, 5, 8, 12];

for (const { shape, positions, attributes, interleaved } of combinations({
  shape: [
    [batch, length, heads * depth],
    [batch, heads, length, depth],
  ],
  positions: [tensor("int64", [4]), uniform("int64", [batch, length], 0, longest)],
  attributes: [{}, { rotary_embedding_dim: 4, num_heads: heads }],
  interleaved: [0, 1],
})) {
  const angles = () => floats(longest, (attributes.rotary_embedding_dim ?? depth) / 2);
  agree("com.microsoft.RotaryEmbedding", `[${shape}] at positions [${positions.shape}]`, {
    inputs: [floats(...shape), positions, angles(), angles()],
    attributes: { interleaved, ...attributes },
  });
}

agree("com.microsoft.RotaryEmbedding", "attributes that change nothing", {
  inputs: [floats(2, 3, 8), uniform("int64", [2, 3], 0, 5), floats(5, 2), floats(5, 2)],
  attributes: { scale: { float: 2 }, is_packed_batching: 1 },
});

for (const { shape, ...attributes } of combinations({
  shape: [
    [2, 5, 32],
    [2, 2, 5, 16],
  ],
  mrope_layout: [0, 1],
  mrope_section: [
    [3, 3, 2],
    [1, 5, 2],
    [2, 0, 2],
  ],
})) {
  const pairs = attributes.mrope_section.reduce((sum, size) => sum + size);
  const partly = { rotary_embedding_dim: 8, interleaved: 1, scale: { float: 1.5 } };
  agree("com.microsoft.MRotaryEmbedding", `of [${shape}]`, {
    inputs: [
      floats(...shape),
      uniform("int64", [3, 2, 5], 0, 9),
      floats(9, pairs),
      floats(9, pairs),
    ],
    attributes: { num_heads: 2, ...attributes, ...(pairs < 8 && partly) },
  });
}
