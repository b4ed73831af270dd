// Random graphs of small nodes with many branches. Their kernels share dispatches and buffers, and
// compute each other's results again, so they test the order of reads and writes.
import { randomNumbers } from "../../models/inputs.mjs";
import { floats, tensor } from "../../peer/tensors.mjs";
import { agree } from "../shader_case.mjs";

const shape = [4, 4, 6];

/** Every value keeps `shape`, and stays near 1. */
function tangle(seed, op, values) {
  const random = randomNumbers(seed * 7919);
  const below = (count) => Math.floor(((random() + 1) / 2) * count);
  const pick = (list) => list[below(list.length)];
  const any = () => pick(values.slice(-pick([2, 6, 30])));
  const part = (x, axis, start, end, step = 1) => op("Slice", x, [start], [end], [axis], [step]);
  const makers = [
    () => op(pick(["Tanh", "Neg", "Sigmoid", "Abs"]), any()),
    () => op(pick(["Mul", "Max", "Min"]), any(), any()),
    () => op("Mul", op(pick(["Add", "Sub"]), any(), any()), 0.6),
    (axis) => op("Sub", any(), part(any(), axis, 2, 3)),
    (axis) => op("Sub", any(), op(pick(["ReduceMean", "ReduceMax"]), any(), [axis])),
    (axis) => op("Softmax", any(), { axis }),
    (axis) => part(any(), axis, -1, -9, -1),
    (axis) => op("Concat", part(any(), axis, 1, 9), part(any(), axis, 3, 4), { axis }),
    () => op("Transpose", any(), { perm: [1, 0, 2] }),
    () => op("Reshape", op("Transpose", any()), shape),
    () => op("Pad", any(), [0, 1, -1, 0, -1, 1], { mode: pick(["constant", "edge"]) }),
    () => op("Gather", any(), tensor("int64", [3, 0, 0, 2]), { axis: below(2) }),
    // The result is continuous where the comparison turns, so rounding cannot flip it.
    (_, a = any(), b = any()) => op("Where", op("Less", a, b), a, b),
  ];
  for (let i = 0; i < 16; i++) values.push(pick(makers)(below(3)));
  return [op("Sub", op("Sum", ...values.slice(-4)), values[0]), any(), any()];
}

for (let seed = 1; seed <= 40; seed++) {
  agree(
    `tangle ${seed}`,
    [floats(...shape), floats(...shape)],
    (op, ...values) => tangle(seed, op, values),
    { forms: [seed % 2 ? "fed" : "at odd offsets"], isSlow: seed > 12 },
  );
}
