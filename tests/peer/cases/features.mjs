import { agree, combinations } from "../cases.mjs";
import { floats, tensor, uniform } from "../tensors.mjs";

const ml = (op, label, description) => agree(`ai.onnx.ml.${op}`, label, description);
const listOf = (type, values) =>
  type === "string" ? { type, shape: [values.length], data: values } : tensor(type, values);

for (const type of ["float32", "float64", "int32", "int64"]) {
  const x = uniform(type, [4, 3], -9, 9);
  for (const offset of [[0.5], [1, -2, 0.25]]) {
    const scale = { floats: offset.map((value) => value + 3) };
    ml("Scaler", `${type}, by ${offset.length}`, {
      inputs: [x],
      attributes: { offset: { floats: offset }, scale },
    });
  }
  for (const norm of ["MAX", "L1", "L2"]) {
    const inputs = [tensor(type, [1, -7, 3, 0, 0, 0, -2, -4, -1], [3, 3])];
    ml("Normalizer", `${type}, ${norm}`, { inputs, attributes: { norm } });
  }
  for (const shape of [[5], [2, 3, 5]]) {
    ml("ArrayFeatureExtractor", `${type} [${shape}]`, {
      inputs: [uniform(type, shape, -99, 99), tensor("int64", [4, 0, 0, 2], [2, 2])],
      outputs: [type],
    });
  }
  ml("FeatureVectorizer", `${type}, cut and filled`, {
    inputs: [x, uniform(type, [4, 2], -9, 9), uniform(type, [4, 2, 2], -9, 9)],
    attributes: { inputdimensions: [2, 4, 4] },
  });
}

ml("Normalizer", "a list", { inputs: [floats(7)], attributes: { norm: "L2" } });
ml("Binarizer", "at a threshold", {
  inputs: [tensor("float32", [0.25, 0.5, 0.75, -Infinity], [2, 1, 2])],
  attributes: { threshold: { float: 0.5 } },
});

for (const { marker, imputed } of combinations({ marker: [NaN, -1], imputed: [[9], [7, 8, 9]] })) {
  ml("Imputer", `${marker} by ${imputed}`, {
    inputs: [tensor("float32", [NaN, -1, 2, -1, NaN, NaN], [2, 3])],
    attributes: {
      replaced_value_float: { float: marker },
      imputed_value_floats: { floats: imputed },
    },
  });
}
ml("Imputer", "int64", {
  inputs: [tensor("int64", [2 ** 40, 2 ** 40 + 1, 0, 2 ** 40], [2, 2])],
  outputs: ["int64"],
  attributes: { replaced_value_int64: 2 ** 40, imputed_value_int64s: [2 ** 40 + 3, -5] },
});

/** Four keys, and then one element that is none of them. */
const samples = {
  string: ["", "a", "é", "aa", "A"],
  int64: [0, -1, 2 ** 32, 7, 2 ** 33],
  float32: [0, 1.5, NaN, -Infinity, 1.25],
  float64: [0, 1 + 1e-12, NaN, 3, 1],
};
const shuffled = (type) =>
  listOf(
    type,
    [4, 2, 0, 3, 1, 2].map((i) => samples[type][i]),
  );

function listAttribute(prefix, type, values) {
  if (type === "float64") return { [`${prefix}_tensor`]: tensor(type, values) };
  if (type === "float32") return { [`${prefix}_floats`]: { floats: values } };
  return { [`${prefix}_${type}s`]: values };
}

for (const { from, to } of combinations({ from: Object.keys(samples), to: Object.keys(samples) })) {
  // The peer lacks these pairs.
  if (from !== to && from.startsWith("float") && to.startsWith("float")) continue;
  ml("LabelEncoder", `${from} to ${to}`, {
    inputs: [shuffled(from)],
    outputs: [to],
    mlOpset: 4,
    attributes: {
      ...listAttribute("keys", from, samples[from].slice(0, 4)),
      ...listAttribute("values", to, samples[to].slice(1)),
      ...(to === "float64" && { default_tensor: tensor(to, [42]) }),
    },
  });
}

for (const [from, to, fallback] of [
  ["string", "int64", { default_int64: 99 }],
  ["int64", "string", { default_string: "none" }],
]) {
  const [strings, numbers] = [samples.string.slice(0, 4), samples.int64.slice(0, 4)];
  ml("CategoryMapper", `from ${from}`, {
    inputs: [shuffled(from)],
    outputs: [to],
    attributes: { cats_strings: strings, cats_int64s: numbers, ...fallback },
  });
  ml("LabelEncoder", `version 1, from ${from}`, {
    inputs: [from === "string" ? shuffled(from) : tensor(from, [3, -1, 0, 4])],
    outputs: [to],
    mlOpset: 1,
    attributes: { classes_strings: strings, ...fallback },
  });
  ml("OneHotEncoder", from, {
    inputs: [{ ...shuffled(from), shape: [2, 3] }],
    attributes: listAttribute("cats", from, samples[from].slice(0, 4)),
  });
}

ml("OneHotEncoder", "floats lose their fractions", {
  inputs: [tensor("float32", [1.7, -0.5, -1, 2])],
  attributes: { cats_int64s: [-1, 0, 1, 2], zeros: 0 },
});
ml("ArrayFeatureExtractor", "strings", {
  inputs: [shuffled("string"), tensor("int64", [5, 0])],
  outputs: ["string"],
});
