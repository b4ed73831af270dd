import {
  attributesByIds,
  attributesByPositions,
  drawForest,
  drawRows,
  featureCount,
} from "../../support/forests.mjs";
import { agree, combinations } from "../cases.mjs";
import { tensor, uniform } from "../tensors.mjs";

const random = () => uniform("float64", [1], 0, 1).data[0];
const signed = () => random() - 0.5;
const rows = (type) => tensor(type, drawRows(random, 99), [99, featureCount]);
const forAll = (count, weight) => () => Array.from({ length: count }, (_, i) => [i, weight()]);
const forOne = (count, weight) => () => [[Math.floor(random() * count), weight()]];

for (const { aggregate, targets } of combinations({
  aggregate: ["SUM", "AVERAGE", "MIN", "MAX"],
  targets: [1, 6],
})) {
  const forest = drawForest(random, { trees: 11, votes: forOne(targets, signed) });
  agree("ai.onnx.ml.TreeEnsembleRegressor", `${aggregate} of ${targets}`, {
    inputs: [rows("float32")],
    attributes: {
      ...attributesByIds(forest, "target"),
      n_targets: targets,
      aggregate_function: aggregate,
      // The peer leaves out the base value of a target that gets no vote.
      ...(targets === 1 && { base_values: { floats: [signed()] } }),
    },
  });
}

{
  const forest = drawForest(random, { trees: 3, votes: forAll(2, signed) });
  const { nodes_values, target_weights, ...others } = attributesByIds(forest, "target");
  // In float32, these thresholds would equal the features.
  const thresholds = nodes_values.floats.map((value) => value - 1e-12);
  agree("ai.onnx.ml.TreeEnsembleRegressor", "float64 in tensors", {
    inputs: [rows("float64")],
    attributes: {
      ...others,
      n_targets: 2,
      nodes_values_as_tensor: tensor("float64", thresholds),
      target_weights_as_tensor: tensor("float64", target_weights.floats),
      base_values_as_tensor: tensor("float64", [1, 2]),
    },
  });
}

function classifier(label, { input = rows("float32"), labels, votes, tolerance, ...attributes }) {
  const isText = typeof labels[0] === "string";
  agree("ai.onnx.ml.TreeEnsembleClassifier", label, {
    inputs: [input],
    tolerance,
    outputs: [isText ? "string" : "int64", "float32"],
    attributes: {
      ...attributesByIds(
        drawForest(random, { trees: 3, modesUsed: ["LEQ", "GT"], votes }),
        "class",
      ),
      [isText ? "classlabels_strings" : "classlabels_int64s"]: labels,
      ...attributes,
    },
  });
}

const share = () => random() / 3;
const fiveNames = ["b", "a", "é", "", "c"];

for (const post_transform of ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]) {
  const votes = post_transform === "SOFTMAX_ZERO" ? forOne(5, share) : forAll(5, share);
  // Near 0.5, the usual formula for probit keeps only three decimals in float32.
  const tolerance = post_transform === "PROBIT" ? 1e-3 : undefined;
  classifier(`five classes, ${post_transform}`, {
    labels: fiveNames,
    votes,
    post_transform,
    tolerance,
  });
}

for (const input of [
  uniform("int32", [99, 5], -3, 4),
  uniform("int64", [99, 5], -3, 4),
  rows("float64"),
])
  classifier(input.type, { input, labels: [7, -1, 3], votes: forAll(3, signed) });

for (const { target, weight, post_transform } of combinations({
  target: [0, 1],
  weight: [share, signed],
  post_transform: ["NONE", "LOGISTIC", "SOFTMAX"],
})) {
  // The peer then takes the score for a probability when it chooses the label.
  if (weight === share && post_transform === "LOGISTIC") continue;
  classifier(`two classes, ${weight.name} votes for ${target}, ${post_transform}`, {
    labels: [5, 7],
    votes: () => [[target, weight()]],
    ...(target === 0 && { base_values: { floats: [0.01] } }),
    post_transform,
  });
}

for (const [i, type] of ["float32", "float64", "float32", "float64"].entries()) {
  const forest = drawForest(random, { trees: 10, votes: forOne(3, signed) });
  agree("ai.onnx.ml.TreeEnsemble", `${type}, function ${i}`, {
    inputs: [rows(type)],
    outputs: [type],
    mlOpset: 5,
    attributes: {
      ...attributesByPositions(forest, (values) => tensor(type, values)),
      n_targets: 3,
      aggregate_function: i,
    },
  });
}
