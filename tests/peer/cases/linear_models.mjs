import { agree, combinations } from "../cases.mjs";
import { floats, uniform } from "../tensors.mjs";

const list = (length, low = -1, high = 1) => ({
  floats: [...uniform("float32", [length], low, high).data],
});
const x = floats(40, 6);

function classifier(op, label, classes, attributes, input = x) {
  const isText = classes % 2 === 1;
  const numbers = Array.from({ length: classes }, (_, i) => 10 - 3 * i);
  const labels = isText
    ? { classlabels_strings: numbers.map(String) }
    : { classlabels_ints: numbers };
  agree(`ai.onnx.ml.${op}`, `${classes} classes, ${label}`, {
    inputs: [input],
    outputs: [isText ? "string" : "int64", "float32"],
    attributes: { ...labels, ...attributes },
  });
}

for (const { post_transform, rows } of combinations({
  post_transform: ["NONE", "LOGISTIC", "SOFTMAX"],
  rows: [1, 2, 5],
})) {
  const model = { coefficients: list(rows * 6), intercepts: list(rows, -0.1, 0.1), post_transform };
  classifier("LinearClassifier", `${rows} rows, ${post_transform}`, Math.max(rows, 2), model);
  if (rows === 1 && post_transform === "LOGISTIC") continue;
  agree("ai.onnx.ml.LinearRegressor", `${rows} targets, ${post_transform}`, {
    inputs: [x],
    attributes: { ...model, targets: rows },
  });
}

agree("ai.onnx.ml.LinearRegressor", "a list, without intercepts", {
  inputs: [floats(6)],
  attributes: { coefficients: list(12), targets: 2 },
});

for (const type of ["int32", "int64", "float64"]) {
  const model = { coefficients: list(18), intercepts: list(3) };
  classifier("LinearClassifier", type, 3, model, uniform(type, [9, 6], -5, 5));
}

const kernel_params = { floats: [0.4, 0.3, 3] };

for (const kernel_type of ["LINEAR", "POLY", "RBF", "SIGMOID"]) {
  const kernel = (vectors) => ({ kernel_type, kernel_params, support_vectors: list(vectors * 6) });
  for (const { counts, hasProbabilities } of combinations({
    counts: [
      [9, 9],
      [5, 1, 16, 7, 6],
    ],
    hasProbabilities: [false, true],
  })) {
    const [classes, vectors] = [counts.length, counts.reduce((a, b) => a + b)];
    const pairs = (classes * (classes - 1)) / 2;
    const coefficients = list((classes - 1) * vectors).floats;
    classifier("SVMClassifier", `${kernel_type}${hasProbabilities ? ", Platt" : ""}`, classes, {
      ...kernel(vectors),
      vectors_per_class: counts,
      // Of both signs, so that every class wins some rows.
      coefficients: { floats: coefficients.map((value, i) => Math.abs(value) * (-1) ** i) },
      rho: list(pairs, -0.05, 0.05),
      ...(hasProbabilities && { prob_a: list(pairs, -3, -1), prob_b: list(pairs) }),
    });
  }
  for (const one_class of [0, 1]) {
    const coefficients = { floats: Array.from({ length: 18 }, (_, i) => (-1) ** i) };
    agree("ai.onnx.ml.SVMRegressor", `${kernel_type}, one_class ${one_class}`, {
      inputs: [x],
      attributes: { ...kernel(18), n_supports: 18, coefficients, rho: list(1, 0, 0.1), one_class },
    });
  }
}

const withoutVectors = (rows) => ({ kernel_params, coefficients: list(rows * 6), rho: list(1) });
classifier("SVMClassifier", "no vectors", 3, { ...withoutVectors(3), post_transform: "SOFTMAX" });
agree("ai.onnx.ml.SVMRegressor", "no vectors", { inputs: [x], attributes: withoutVectors(1) });
