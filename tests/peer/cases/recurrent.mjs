import { agree, combinations } from "../cases.mjs";
import { floats, tensor } from "../tensors.mjs";

const [steps, batch, features, size] = [4, 3, 5, 7];

const cells = [
  { op: "RNN", gates: 1, functions: 1 },
  { op: "GRU", gates: 3, functions: 2 },
  { op: "GRU", gates: 3, functions: 2, attributes: { linear_before_reset: 1 } },
  { op: "LSTM", gates: 4, functions: 3 },
  { op: "LSTM", gates: 4, functions: 3, attributes: { input_forget: 1 } },
];

function check({ op, gates, attributes }, isFull, given) {
  const directions = given.direction === "bidirectional" ? 2 : 1;
  const state = () => floats(directions, batch, size);
  const lengths = tensor("int32", [steps, 0, 2]);
  const optional = [floats(directions, 2 * gates * size), lengths, state()];
  if (op === "LSTM") optional.push(state(), floats(directions, 3 * size));
  agree(op, isFull ? "every input" : "no optional input", {
    inputs: [
      floats(steps, batch, features),
      floats(directions, gates * size, features),
      floats(directions, gates * size, size),
      ...(isFull ? optional : []),
    ],
    attributes: { hidden_size: size, ...attributes, ...given },
    outputs: Array(op === "LSTM" ? 3 : 2).fill("float32"),
  });
}

// Those with parameters are mixed among those without, since each takes the next of the lists.
const activationLists = [
  ["HardSigmoid", "Softsign", "LeakyRelu", "Sigmoid", "ScaledTanh", "Elu"],
  ["Sigmoid", "Affine", "Tanh", "HardSigmoid", "ThresholdedRelu", "Softplus"],
  ["Softsign", "Relu", "ScaledTanh", "Elu", "Tanh", "Affine"],
];

for (const cell of cells) {
  for (const { isFull, direction } of combinations({
    isFull: [false, true],
    direction: ["forward", "reverse", "bidirectional"],
  })) {
    check(cell, isFull, { direction });
  }
  check(cell, true, { direction: "bidirectional", clip: { float: 0.6 } });
  for (const list of activationLists) {
    check(cell, true, {
      direction: "bidirectional",
      activations: list.slice(0, 2 * cell.functions),
      activation_alpha: { floats: [0.3, 0.2, 0.7, 0.5] },
      activation_beta: { floats: [0.4, 0.6] },
    });
  }
}
