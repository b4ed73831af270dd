// The operators that carry a state of fixed size from token to token.
import { agree, combinations } from "../cases.mjs";
import { floats, uniform } from "../tensors.mjs";

const outputs = ["float32", "float32"];

for (const { update_rule, heads, isFirst } of combinations({
  update_rule: ["linear", "gated", "delta", "gated_delta"],
  // Of the queries, the keys and the values.
  heads: [
    [2, 2, 2],
    [2, 2, 4],
    [2, 1, 4],
    [4, 2, 2],
  ],
  isFirst: [false, true],
})) {
  const [queries, keys, values] = heads;
  const [batch, length, depth, valueDepth] = [2, 5, 6, 11];
  const tokens = (width, low = -0.5, high = 0.5) =>
    uniform("float32", [batch, length, width], low, high);
  agree("com.microsoft.LinearAttention", `${keys} key heads, ${isFirst ? "no" : "with"} state`, {
    inputs: [
      tokens(queries * depth),
      tokens(keys * depth),
      tokens(values * valueDepth),
      !isFirst && floats(batch, values, depth, valueDepth),
      tokens(isFirst ? values * depth : values, -1, 0),
      tokens(isFirst ? 1 : values, 0, 1),
    ],
    attributes: { update_rule, q_num_heads: queries, kv_num_heads: values },
    outputs,
  });
}

for (const { length, hasState, ...attributes } of combinations({
  activation: ["none", "silu"],
  channels_last: [0, 1],
  dilation: [1, 2],
  length: [1, 11],
  hasState: [false, true],
})) {
  const steps = (count) =>
    attributes.channels_last ? floats(2, count, 2, 3) : floats(2, 6, count);
  agree("com.microsoft.CausalConvWithState", `${length} long, ${hasState ? "with" : "no"} state`, {
    inputs: [steps(length), floats(6, 1, 4), floats(6), hasState && steps(3 * attributes.dilation)],
    attributes: { ndim: 1, ...attributes },
    outputs,
  });
}
