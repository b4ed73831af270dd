// Small trained networks, and the check of their export.
import assert from "node:assert/strict";
import { join } from "node:path";
import { compareOutputs } from "../models/compare.mjs";
import { loadInFourlane, loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { noise } from "../models/inputs.mjs";
import { compareWithinNoise, quantizationNoise } from "../models/quantization_noise.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { checkOnnx } from "../support/onnx_checker.mjs";

export const parameter = (g, name, ...shape) =>
  g.parameter(name, { shape, init: "lecun", seed: 1 });

/** Puts a head on the features, and trains it for some steps on one batch. */
export function trainHead(g, features, width, feeds, labels, options) {
  const bias = g.parameter("head.bias", { shape: [3], init: "zeros" });
  const logits = g.add(g.matmul(features, parameter(g, "head.weight", width, 3)), bias);
  const loss = g.softmaxCrossEntropy(logits, g.input("labels", { type: "int32", shape: [null] }));
  const trainer = g.trainer({ loss, optimizer: { kind: "adam", learningRate: 0.02 }, ...options });
  const lossNow = () => trainer.evaluate({ ...feeds, labels }).loss.data[0];
  const before = lossNow();
  for (let i = 0; i < 10; i++) trainer.step({ ...feeds, labels });
  assert.ok(lossNow() < before, `the loss went from ${before} to ${lossNow()}`);
  return { trainer, logits };
}

export function trainMlp(engine, options) {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 6] });
  const hidden = g.dropout(g.selu(g.matmul(x, parameter(g, "hidden", 6, 8))), {
    ratio: 0.2,
    seed: 1,
  });
  return trainHead(g, hidden, 8, { x: noise(4, 6) }, [0, 1, 2, 1], options);
}

const within = (tolerance) => (actual, expected) => compareOutputs(actual, expected, tolerance);

/** A comparison that allows the noise between these outputs: see `quantizationNoise`. */
export const withinNoiseOf = (quantized, inFloat) => (actual, expected) =>
  compareWithinNoise(actual, expected, quantizationNoise(quantized, inFloat));

/**
 * The file must pass ONNX's checker, and give what is expected in both engines. `compare` judges
 * onnxruntime's outputs.
 */
export async function checkFile(t, bytes, feeds, expected, compare = within(1e-4)) {
  await checkOnnx(join(temporaryFolder(t, { "model.onnx": bytes }), "model.onnx"));
  compareOutputs(await outputsIn(loadInFourlane, bytes, feeds), expected, 1e-4);
  const actual = await outputsIn(loadInOnnxRuntime, bytes, feeds);
  t.diagnostic(`largest error: ${compare(actual, expected).toExponential(1)} of the range`);
  return actual;
}

export const checkExport = (t, trainer, outputs, feeds, compare) =>
  checkFile(t, trainer.toOnnx(outputs), feeds, trainer.evaluate(feeds, outputs), compare);

/** For a model that is only imported and written again. */
export async function checkRewritten(t, engine, bytes, feeds, compare = within(1e-3)) {
  const [model, g] = [engine.loadSync(bytes), engine.graph(bytes)];
  t.after(() => [model, g].map((each) => each.dispose()));
  const outputs = Object.fromEntries(model.outputs.map(({ name }) => [name, g.value(name)]));
  await checkFile(t, g.toOnnx(outputs), feeds, model.run(feeds), compare);
}

/** The same for a quantized model, which was made from `floatBytes`. */
export async function checkRewrittenQuantized(t, engine, bytes, floatBytes, feeds) {
  const quantized = await outputsIn(loadInOnnxRuntime, bytes, feeds);
  const inFloat = await outputsIn(loadInOnnxRuntime, floatBytes, feeds);
  await checkRewritten(t, engine, bytes, feeds, withinNoiseOf(quantized, inFloat));
}
