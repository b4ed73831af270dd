// Holds gradients and optimizers to PyTorch's, which scripts/export_gradients.py records.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import * as fourlane from "fourlane";
import { gradientsFolder, sequenceGradientsFolder } from "../../scripts/lib/models.mjs";
import { startFourlane } from "./adapters.mjs";
import { compareOutputs, rangeOf } from "./compare.mjs";
import { floats, integers } from "./inputs.mjs";

/** @typedef {import("./engines.mjs").Tensors} Tensors */

const folder = await gradientsFolder();
const sequenceFolder = await sequenceGradientsFolder();
const engine = await startFourlane(fourlane, {
  simd: /** @type {import("./engines.mjs").Simd | undefined} */ (process.env.FOURLANE_SIMD),
  threads: Number(process.env.FOURLANE_THREADS ?? 1),
});
after(() => engine.dispose());

/** @param {string} file */
const readGraph = (file, from = folder) => engine.graph(readFileSync(join(from, file)));

/** @param {string} file */
const readReference = (file, from = folder) =>
  JSON.parse(readFileSync(join(from, file), "utf8"), (_, value) => {
    if (value?.type === "float32") return floats(value.shape, Float32Array.from(value.data));
    return value?.type === "int64" ? integers(value.shape, value.data) : value;
  });

/**
 * Within 1e-4, and within 1e-4 of each tensor's range too, so that small values count.
 * @param {Tensors} actual
 * @param {Tensors} expected
 */
function compare(actual, expected) {
  assert.deepEqual(Object.keys(actual).sort(), Object.keys(expected).sort());
  const errors = Object.entries(expected).map(([name, tensor]) => {
    const tolerance = 1e-4 / Math.max(1, rangeOf(tensor));
    return compareOutputs({ [name]: actual[name] }, { [name]: tensor }, tolerance);
  });
  return `largest error: ${Math.max(...errors).toExponential(1)} of the range`;
}

/** @param {fourlane.Graph} g @param {string[]} names @param {Tensors} feeds */
function lossAndGradients(g, names, feeds) {
  const loss = g.value("loss");
  const values = names.map((name) => g.value(name));
  const named = g.gradients(loss, values).map((gradient, i) => [`d ${names[i]}`, gradient]);
  const results = g.build({ loss, ...Object.fromEntries(named) }).run(feeds);
  const gradients = Object.fromEntries(names.map((name) => [name, results[`d ${name}`]]));
  return { loss: results.loss, ...gradients };
}

for (const network of ["cnn", "transformer"]) {
  const { feeds, loss, gradients } = readReference(`${network}/gradients.json`);

  test(`the ${network} has PyTorch's gradients for its input and every weight`, (t) => {
    const g = readGraph(`${network}/model.onnx`);
    const actual = lossAndGradients(g, ["x", ...g.parameters], feeds);
    t.diagnostic(compare(actual, { loss, ...gradients }));
  });

  test(`the ${network} has PyTorch's gradient for its input once the exporter optimized it`, (t) => {
    const actual = lossAndGradients(readGraph(`${network}/optimized.onnx`), ["x"], feeds);
    t.diagnostic(compare(actual, { loss, x: gradients.x }));
  });
}

for (const network of ["recurrent", "decoder"]) {
  test(`the ${network} network has PyTorch's gradients on sequences of several lengths`, (t) => {
    const { feeds, loss, gradients } = readReference(`${network}/gradients.json`, sequenceFolder);
    const g = readGraph(`${network}/model.onnx`, sequenceFolder);
    t.diagnostic(
      compare(lossAndGradients(g, Object.keys(gradients), feeds), { loss, ...gradients }),
    );
  });
}

const { batches, runs } = readReference("cnn/training.json");

for (const { kind, limit, options, steps, weights } of runs) {
  const title = `${kind} ${JSON.stringify(options)}${limit ? " with clipping" : ""}`;
  test(`${title} takes the steps of torch.optim`, (t) => {
    const g = readGraph("cnn/model.onnx");
    const { lr, momentum, weight_decay } = options;
    const trainer = g.trainer({
      loss: g.value("loss"),
      optimizer: { kind, learningRate: lr, momentum, weightDecay: weight_decay },
      maxGradientNorm: limit ?? undefined,
    });
    const clipped = new Set();
    for (const [i, { rate, loss, norm }] of steps.entries()) {
      if (i > 0) trainer.learningRate = rate;
      compare({ loss: floats([], Float32Array.of(trainer.step(batches[i]))) }, { loss });
      clipped.add(norm > limit);
    }
    if (limit) assert.equal(clipped.size, 2, "the limit must clip some steps, and spare others");
    t.diagnostic(compare(trainer.weights(), weights));
  });
}
