import { agree, combinations } from "../cases.mjs";
import { floats, uniform } from "../tensors.mjs";

const [experts, hidden, inner] = [4, 64, 32];
const swiglu = {
  swiglu_fusion: 1,
  swiglu_limit: { float: 1.5 },
  activation_alpha: { float: 1.702 },
  activation_beta: { float: 1 },
};
const small = (...shape) => uniform("float32", shape, -0.3, 0.3);

for (const { tokens, ...attributes } of combinations({
  activation_type: ["relu", "gelu", "silu", "identity", "swiglu"],
  normalize_routing_weights: [0, 1],
  tokens: [1, 13],
})) {
  const isGated = attributes.activation_type === "swiglu";
  const up = isGated ? 2 * inner : inner;
  agree("com.microsoft.MoE", `${tokens} tokens`, {
    inputs: [
      floats(1, tokens, hidden),
      floats(tokens, experts),
      small(experts, up, hidden),
      floats(experts, up),
      small(experts, hidden, inner),
      floats(experts, hidden),
    ],
    attributes: { k: 2, ...attributes, ...(isGated ? swiglu : {}) },
  });
}

agree("com.microsoft.MoE", "the older order of sizes", {
  inputs: [
    floats(3, hidden),
    floats(3, experts),
    small(experts, hidden, inner),
    null,
    small(experts, inner, hidden),
  ],
  attributes: { k: 2, activation_type: "relu" },
});

for (const { bits, block_size, hasZeros, routing } of combinations({
  bits: [2, 4, 8],
  block_size: [0, 16],
  hasZeros: [false, true],
  routing: ["softmax", "given", "given and normalized"],
})) {
  // onnxruntime rounds the activations of these to 8 bits.
  if (bits === 8 && block_size > 0) continue;
  const tokens = 13;
  const packed = (...shape) =>
    uniform("uint8", shape.with(-1, Math.ceil((shape.at(-1) * bits) / 8)), 0, 256);
  const layer = (columns, depth) => {
    const blocks = [experts, columns, ...(block_size > 0 ? [depth / block_size] : [])];
    const scales = uniform("float32", blocks, 0, 0.5 / 2 ** bits);
    return {
      inputs: [packed(experts, columns, depth), scales, floats(experts, columns)],
      zeros: hasZeros && packed(...blocks),
    };
  };
  const [up, down] = [layer(2 * inner, hidden), layer(hidden, inner)];
  agree("com.microsoft.QMoE", `${hasZeros ? "with" : "no"} zero points, ${routing} shares`, {
    inputs: [
      floats(tokens, hidden),
      floats(tokens, experts),
      ...up.inputs,
      ...down.inputs,
      ...[null, null, null, up.zeros, down.zeros, null],
      routing !== "softmax" && uniform("float32", [tokens, experts], 0.1, 1),
    ],
    attributes: {
      k: 2,
      expert_weight_bits: bits,
      normalize_routing_weights: routing === "given and normalized" ? 1 : 0,
      activation_type: "swiglu",
      ...swiglu,
      ...(block_size > 0 ? { block_size } : {}),
    },
  });
}
