import assert from "node:assert/strict";
import { test } from "node:test";
import { randomNumbers } from "../models/inputs.mjs";
import { engine } from "./check.mjs";

const [symbols, size] = [4, 16];

/** Random symbols, of which one is marked. Each sequence's label is its marked symbol. */
function markedSequences(random, steps, batch) {
  const pick = (count) => Math.min(Math.floor(Math.abs(random()) * count), count - 1);
  const data = new Float32Array(steps * batch * (symbols + 1));
  const labels = Int32Array.from({ length: batch }, (_, n) => {
    const at = (step) => (step * batch + n) * (symbols + 1);
    const sequence = Array.from({ length: steps }, () => pick(symbols));
    for (const [step, symbol] of sequence.entries()) data[at(step) + symbol] = 1;
    const marked = pick(3);
    data[at(marked) + symbols] = 1;
    return sequence[marked];
  });
  return {
    x: { shape: [steps, batch, symbols + 1], data },
    labels: { shape: [batch], data: labels },
  };
}

/** Trains `layer` on sequences of the `lengths` in turn, and gives its held-out accuracies. */
function accuracies(gates, lengths, layer) {
  const g = engine.graph();
  const x = g.input("x", {
    shape: [lengths.length > 1 ? "steps" : lengths[0], "batch", symbols + 1],
  });
  const parameter = (name, ...shape) =>
    g.parameter(name, { shape, init: "normal", deviation: 0.3 });
  const weights = [
    parameter("w", 1, gates * size, symbols + 1),
    parameter("r", 1, gates * size, size),
  ];
  const last = layer(g, x, weights, parameter("bias", 1, gates * size));
  const logits = g.matmul(g.reshape(last, [-1, size]), parameter("head", size, symbols));
  const loss = g.softmaxCrossEntropy(
    logits,
    g.input("labels", { type: "int32", shape: ["batch"] }),
  );
  const trainer = g.trainer({
    loss,
    optimizer: { kind: "adam", learningRate: 0.02 },
    maxGradientNorm: 1,
  });
  const random = randomNumbers(1);
  const heldOut = markedSequences(random, lengths.at(-1), 200);
  const accuracy = () => {
    const { data } = trainer.evaluate({ x: heldOut.x }, { logits }).logits;
    const right = heldOut.labels.data.filter((label, n) => {
      const row = data.subarray(n * symbols, (n + 1) * symbols);
      return row[label] === Math.max(...row);
    });
    return right.length / 200;
  };
  const before = accuracy();
  for (let i = 0; i < 400; i++)
    trainer.step(markedSequences(random, lengths[i % lengths.length], 32));
  return [before, accuracy()];
}

const layers = {
  "g.lstm": [
    4,
    [10],
    (g, x, weights, bias) => g.lstm(x, ...weights, 10, size, { bias, layout: "ifgo" })[0],
  ],
  "g.gru": [3, [10], (g, x, weights, bias) => g.gru(x, ...weights, 10, size, { bias })[0]],
  "an LSTM of any length": [
    4,
    [4, 7, 10, 13],
    (g, x, weights) => g.op("LSTM", [x, ...weights], { hidden_size: size }, { outputs: 2 })[1],
  ],
};

for (const [name, settings] of Object.entries(layers)) {
  test(`${name} learns to recall a marked symbol from the start of a sequence`, () => {
    const [before, after] = accuracies(...settings);
    assert.ok(before < 0.5 && after > 0.95, `the accuracy went from ${before} to ${after}`);
  });
}
