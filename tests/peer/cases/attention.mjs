// The Attention of ONNX's own domain, with a cache that is kept outside it.
import { agree } from "../cases.mjs";
import { floats, tensor } from "../tensors.mjs";

for (const [queries, lengths, is_causal] of [
  [3, [6, 2], 0],
  [3, [3, 3], 1],
  // The last query stands at the last real key. ONNX's reference did not do so until after 1.22.
  [1, [6, 2], 1],
  [3, [5, 2], 1],
]) {
  const cache = [floats(2, 2, 6, 4), floats(2, 2, 6, 5)];
  agree("Attention", `${queries} queries against ${lengths} real keys`, {
    opset: 24,
    inputs: [floats(2, 4, queries, 4), ...cache, null, null, null, tensor("int64", lengths)],
    attributes: { is_causal },
  });
}
