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
