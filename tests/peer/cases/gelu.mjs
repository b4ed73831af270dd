import { agree } from "../cases.mjs";
import { floats, uniform } from "../tensors.mjs";

// Wide enough that the exact form and the one with tanh differ by more than the tolerance.
const x = uniform("float32", [2, 3, 19], -4, 4);

for (const [op, bias, attributes] of [
  ["Gelu"],
  ["BiasGelu", floats(19)],
  ["FastGelu"],
  ["FastGelu", floats(19)],
  ["QuickGelu"],
  ["QuickGelu", null, { alpha: { float: 0.6 } }],
]) {
  const inputs = bias ? [x, bias] : [x];
  agree(`com.microsoft.${op}`, bias ? "a bias" : "no bias", { inputs, attributes });
}
