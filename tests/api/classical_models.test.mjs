// Tests of ai.onnx.ml that onnxruntime-web cannot judge. tests/peer has the others.
import assert from "node:assert/strict";
import { test } from "node:test";
import { randomNumbers } from "../models/inputs.mjs";
import { tensor } from "../peer/tensors.mjs";
import { assertClose, error, plain, startEngine } from "../support/engine.mjs";
import {
  attributesByIds,
  attributesByPositions,
  drawForest,
  drawRows,
  featureCount,
  modes,
  votesFor,
} from "../support/forests.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();
const signed = randomNumbers(1);
const random = () => (signed() + 1) / 2;

function loadNode(op, attributes, type = "float32") {
  const outputs = op.endsWith("Classifier")
    ? { label: ["int64"], y: ["float32"] }
    : { y: ["float32"] };
  const node = { op: `ai.onnx.ml.${op}`, inputs: ["x"], outputs: Object.keys(outputs), attributes };
  return engine.loadSync(writeOnnx({ inputs: { x: [type] }, outputs, nodes: [node] }));
}

function runNode(op, attributes, x) {
  const model = loadNode(op, attributes, x.type);
  try {
    return model.run({ x });
  } finally {
    model.dispose();
  }
}

const column = (...values) => tensor("float32", values, [values.length, 1]);
const stump = (ifTrue, ifFalse, mode = "LEQ", value = 0.5) => ({
  mode,
  feature: 0,
  values: [value],
  isTrueIfMissing: false,
  ifTrue: ifTrue.mode ? ifTrue : { votes: ifTrue },
  ifFalse: ifFalse.mode ? ifFalse : { votes: ifFalse },
});

/** Compares batches of many sizes with a plain walk that adds in the same order, bit for bit. */
function checkSums(model, forest, type, targets, features = featureCount) {
  const round = type === "float32" ? Math.fround : Number;
  for (const rows of [0, 1, 7, 8, 9, 700]) {
    const x = tensor(type, drawRows(random, rows, features), [rows, features]);
    const expected = Array.from({ length: rows }, (_, i) => {
      const row = x.data.subarray(i * features);
      const sums = Array(targets).fill(0);
      for (const [target, weight] of forest.flatMap((tree) => votesFor(tree, row)))
        sums[target] = round(sums[target] + round(weight));
      return sums;
    });
    assert.deepEqual(plain(model.run({ x }).y), [type, [rows, targets], expected.flat()]);
  }
  model.dispose();
}

for (const type of ["float32", "float64"]) {
  test(`TreeEnsemble of ${type} takes every mode, whatever batch a row is in`, () => {
    const votes = () => [[Math.floor(random() * 3), signed()]];
    const forest = drawForest(random, { trees: 21, modesUsed: modes, votes });
    const attributes = attributesByPositions(forest, (values) => tensor(type, values));
    checkSums(loadNode("TreeEnsemble", { ...attributes, n_targets: 3 }, type), forest, type, 3);
  });
}

test("a few trees over hundreds of features give the same sums", () => {
  for (const [trees, votes] of [
    [1, () => [[Math.floor(random() * 5), signed()]]],
    [2, () => [0, 1, 4].map((target) => [target, signed()])],
  ]) {
    let features = 0;
    const grow = (depth) => {
      if (depth === 0) return { votes: votes() };
      const [branch] = drawForest(random, { trees: 1, depth: 1, votes });
      const ifFalse = grow(depth === 3 ? 0 : depth - 1);
      return { ...branch, feature: features++, ifFalse, ifTrue: grow(depth - 1) };
    };
    const forest = Array.from({ length: trees }, () => grow(9));
    const attributes = { ...attributesByIds(forest, "target"), n_targets: 5 };
    checkSums(loadNode("TreeEnsembleRegressor", attributes), forest, "float32", 5, features);
    if (trees > 1) continue;
    const wide = attributesByPositions(forest, (values) => tensor("float64", values));
    const model = loadNode("TreeEnsemble", { ...wide, n_targets: 5 }, "float64");
    checkSums(model, forest, "float64", 5, features);
  }
});

test("FeatureVectorizer keeps the first axis of an input whose rank is not declared", () => {
  const run = (shape) =>
    runNode("FeatureVectorizer", { inputdimensions: [3] }, tensor("float32", [1, 2, 3, 4], shape));
  assert.deepEqual(plain(run([1, 2, 2]).y), ["float32", [1, 3], [1, 2, 3]]);
  assert.deepEqual(plain(run([2, 2]).y), ["float32", [2, 3], [1, 2, 0, 3, 4, 0]]);
  assert.deepEqual(plain(run([4]).y), ["float32", [1, 3], [1, 2, 3]]);
});

test("a leaf may vote for any targets in any order, or for none", () => {
  const votes = () =>
    [8, 0, 1, 3, 4, 2, 10].filter(() => random() < 0.4).map((target) => [target, signed()]);
  const forest = [...drawForest(random, { trees: 12, votes }), { votes: [[5, 1]] }];
  const attributes = { ...attributesByIds(forest, "target"), n_targets: 11 };
  checkSums(loadNode("TreeEnsembleRegressor", attributes), forest, "float32", 11);
});

test("branches may share a child, and a threshold may be NaN", () => {
  const shared = { ...stump([[0, 1]], [[0, 2]]), feature: 1 };
  const equality = (value, ifFalse) => stump(shared, ifFalse, "EQ", value);
  const tail = {
    ...equality(-1, equality(Infinity, equality(-1, [[0, 4]]))),
    isTrueIfMissing: true,
  };
  // The second chain joins the first in its middle.
  const chain = { ...stump(equality(2, equality(1, tail)), equality(3, tail)), feature: 2 };
  const never = modes.slice(0, 6).flatMap((mode, i) => {
    const tree = stump([[0, 8 << i]], [], mode, Number.NaN);
    return [tree, { ...tree, isTrueIfMissing: true }];
  });
  const forest = [chain, ...never];
  const attributes = { ...attributesByIds(forest, "target"), n_targets: 1 };
  checkSums(loadNode("TreeEnsembleRegressor", attributes), forest, "float32", 1);
});

test("TreeEnsemble takes float16", () => {
  const bits = new Map([
    [-2.5, 0xc100],
    [0.5, 0x3800],
    [1, 0x3c00],
    [Number.NaN, 0x7e00],
  ]);
  const halves = (values) => tensor("float16", values.map(bits.get, bits));
  const forest = [stump([[0, -2.5]], stump([[0, 1]], [[0, 0.5]], "MEMBER", 1))];
  const attributes = { ...attributesByPositions(forest, halves), n_targets: 1 };
  const { y } = runNode("TreeEnsemble", attributes, { ...halves([0.5, 1, NaN]), shape: [3, 1] });
  assert.deepEqual(plain(y), plain({ ...halves([-2.5, 1, 0.5]), shape: [3, 1] }));
});

test("of two classes that both have votes, the higher score gives the label", () => {
  const votes = (first) => [
    [0, first],
    [1, 1 - first],
  ];
  const attributes = {
    ...attributesByIds([stump(votes(0.75), votes(0.25))], "class"),
    classlabels_int64s: [5, 7],
    base_values: { floats: [1, 1.25] },
  };
  const { label, y } = runNode("TreeEnsembleClassifier", attributes, column(0, 1));
  assert.deepEqual([...label.data], [5n, 7n]);
  assert.deepEqual([...y.data], [1.75, 1.5, 1.25, 2]);
});

test("after the logistic function, the label is the more probable of two classes", () => {
  const attributes = {
    ...attributesByIds([stump([[0, 0.25]], [[0, 0.75]])], "class"),
    classlabels_int64s: [5, 7],
    base_values: { floats: [-0.5] },
    post_transform: "LOGISTIC",
  };
  const { label, y } = runNode("TreeEnsembleClassifier", attributes, column(0, 1));
  assert.deepEqual([...label.data], [5n, 7n]);
  assertClose(y.data, [0.5621765, 0.4378235, 0.4378235, 0.5621765]);
});

test("TreeEnsemble numbers its transforms as ONNX does", () => {
  const forest = [stump([[0, 1]], [[1, 2]])];
  const attributes = attributesByPositions(forest, (values) => tensor("float32", values));
  const scores = (post_transform) =>
    runNode("TreeEnsemble", { ...attributes, n_targets: 2, post_transform }, column(0)).y.data;
  assertClose(scores(1), [0.7310586, 0.2689414]);
  assertClose(scores(2), [0.7310586, 0.5]);
  assertClose(scores(3), [1, 0]);
});

test("a target without a vote still gets its base value", () => {
  const attributes = {
    ...attributesByIds([stump([[0, 1]], [[1, 2]])], "target"),
    n_targets: 2,
    aggregate_function: "MIN",
    base_values: { floats: [10, 20] },
  };
  const { y } = runNode("TreeEnsembleRegressor", attributes, column(0, 1));
  assert.deepEqual([...y.data], [11, 20, 10, 22]);
});

test("a single target takes the logistic function", () => {
  const attributes = { coefficients: { floats: [2] }, post_transform: "LOGISTIC" };
  assertClose(runNode("LinearRegressor", attributes, column(0, 1)).y.data, [0.5, 0.880797]);
});

test("LabelEncoder finds each of many keys, the last of equal ones, and 0 as -0", () => {
  const keys = [...Array(3000).keys(), 7].map((i) => i * 1024);
  const attributes = {
    keys_floats: { floats: keys },
    values_floats: { floats: [...keys.keys()] },
    default_float: { float: -1 },
  };
  const { y } = runNode("LabelEncoder", attributes, tensor("float32", [...keys, -0, 1]));
  assert.deepEqual([...y.data], [...keys.map((key) => keys.lastIndexOf(key)), 0, -1]);
});

test("malformed trees are refused, with the cause", () => {
  const good = { ...attributesByIds([stump([[0, 1]], [[0, 2]])], "target"), n_targets: 1 };
  for (const [change, code, message] of [
    [{ nodes_truenodeids: [0, 0, 0] }, "badAttribute", /cycle/],
    [{ nodes_truenodeids: [9, 0, 0] }, "badAttribute", /tree 0 has no node 9/],
    [{ nodes_nodeids: [0, 1, 1] }, "badAttribute", /tree 0 has node 1 twice/],
    [{ nodes_featureids: [0, 0] }, "badAttribute", /nodes_featureids must have 3 elements/],
    [{ nodes_featureids: [-1, 0, 0] }, "badAttribute", /element 0 of nodes_featureids/],
    [{ target_ids: [0, 1] }, "badAttribute", /element 1 of target_ids .* less than 1/],
    [{ target_treeids: [0, 1] }, "badAttribute", /tree 1 has no node/],
    [{ base_values: { floats: [1, 2] } }, "badAttribute", /base_values must have 1/],
    [{ n_targets: 0 }, "badAttribute", /n_targets/],
    [{ n_targets: 2 ** 30 }, "limit", /targets and features/],
    [{ nodes_modes: ["BRANCH_ODD", "LEAF", "LEAF"] }, "unsupported", /"BRANCH_ODD"/],
    [{ nodes_featureids: [1, 0, 0] }, "badShape", /test feature 1, but a row has only 1/],
  ]) {
    const run = () => runNode("TreeEnsembleRegressor", { ...good, ...change }, column(0));
    assert.throws(run, error(code, message));
  }
  assert.deepEqual([...runNode("TreeEnsembleRegressor", good, column(0, 1)).y.data], [1, 2]);
});

test("lists that do not fit each other or the input are refused", () => {
  const ones = (length) => ({ floats: Array(length).fill(1) });
  const machine = {
    classlabels_ints: [0, 1],
    vectors_per_class: [1, 1],
    kernel_type: "RBF",
    support_vectors: ones(2),
    coefficients: ones(2),
    rho: ones(1),
  };
  for (const [op, attributes, code, message] of [
    ["SVMClassifier", { ...machine, vectors_per_class: [2] }, "badAttribute", /vectors_per_class/],
    ["SVMClassifier", { ...machine, coefficients: ones(1) }, "badAttribute", /coefficients/],
    ["SVMClassifier", { ...machine, prob_a: ones(1) }, "badAttribute", /prob_b/],
    ["SVMClassifier", { ...machine, support_vectors: ones(3) }, "badAttribute", /make 2 rows/],
    ["SVMClassifier", { ...machine, support_vectors: ones(4) }, "badShape", /the input/],
    ["LinearClassifier", { coefficients: ones(2) }, "badAttribute", /no class labels/],
    ["LinearRegressor", { coefficients: ones(2) }, "badShape", /LinearRegressor/],
    ["Scaler", { scale: ones(3) }, "badShape", /scale/],
    ["Imputer", {}, "badAttribute", /imputed_value_floats/],
    ["LabelEncoder", { keys_floats: ones(2), values_int64s: [1] }, "badAttribute", /values_int64s/],
    ["LabelEncoder", { keys_strings: ["a"], values_int64s: [1] }, "badType", /keys are string/],
    ["OneHotEncoder", { cats_int64s: [0], zeros: 0 }, "badIndex", /element 1 is not among/],
  ]) {
    assert.throws(() => runNode(op, attributes, column(0, 1)), error(code, message));
  }
});
