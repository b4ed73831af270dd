import { agree } from "../cases.mjs";
import { floats, tensor } from "../tensors.mjs";

for (const [type, end] of [
  ["int32", 2 ** 31 - 1],
  ["int64", 2n ** 31n - 1n],
  ["int64", 2n ** 63n - 1n],
]) {
  const lists = [-1, end, 1, -2].map((value) => tensor(type, [value]));
  agree("Slice", `backwards to the ${type} ${end}`, { inputs: [floats(2, 5), ...lists] });
}
