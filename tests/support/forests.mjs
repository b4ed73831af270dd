// Draws decision trees, writes them as the attributes of ai.onnx.ml, and walks them plainly.

/** In the order of TreeEnsemble's `nodes_modes`. */
export const modes = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"];

/** Few enough that a feature often equals a threshold. */
export const notableNumbers = [-Infinity, -2.5, -1, -0, 0, 2 ** -149, 0.5, 1, 2, 3, Infinity];

export const featureCount = 5;

/**
 * A branch is `{ mode, feature, values, isTrueIfMissing, ifTrue, ifFalse }`, and a leaf is
 * `{ votes }`, with pairs of a target and a weight. `random` draws from [0, 1).
 */
export function drawForest(random, { trees, depth = 5, modesUsed = modes.slice(0, 6), votes }) {
  const pick = (list) => list[Math.floor(random() * list.length)];
  function draw(level, tree) {
    if (level === depth || (level > 0 && random() < 0.2)) return { votes: votes(tree) };
    const mode = pick(modesUsed);
    const length = mode === "MEMBER" ? pick([1, 2, 3, 7]) : 1;
    return {
      mode,
      feature: Math.floor(random() * featureCount),
      values: Array.from({ length }, () => pick(notableNumbers)),
      isTrueIfMissing: random() < 0.5,
      ifTrue: draw(level + 1, tree),
      ifFalse: draw(level + 1, tree),
    };
  }
  return Array.from({ length: trees }, (_, tree) => draw(0, tree));
}

/** The elements of `rows` rows, some of them missing. */
export function drawRows(random, rows, features = featureCount) {
  const choices = [...notableNumbers, Number.NaN, -(2 ** -149), 0.75, 1 + 2 ** -23];
  const draw = () => choices[Math.floor(random() * choices.length)];
  return Array.from({ length: rows * features }, draw);
}

const withDescendants = (node) =>
  node.votes ? [node] : [node, ...withDescendants(node.ifTrue), ...withDescendants(node.ifFalse)];

/** A node may have several parents. */
const nodesOf = (root) => [...new Set(withDescendants(root))];

/** For TreeEnsembleRegressor with the prefix "target", and TreeEnsembleClassifier with "class". */
export function attributesByIds(forest, prefix) {
  const nodes = forest.flatMap((root, tree) => {
    const all = nodesOf(root);
    // Ids need not be in the order of the lists.
    const idOf = (node) => (node && node !== root ? all.length - all.indexOf(node) : 0);
    return all.map((node) => ({ ...node, tree, idOf, id: idOf(node) }));
  });
  const votes = nodes.flatMap(({ tree, id, votes = [] }) =>
    votes.map(([target, weight]) => ({ tree, id, target, weight })),
  );
  return {
    nodes_treeids: nodes.map(({ tree }) => tree),
    nodes_nodeids: nodes.map(({ id }) => id),
    nodes_modes: nodes.map(({ mode }) => (mode ? `BRANCH_${mode}` : "LEAF")),
    nodes_featureids: nodes.map(({ feature }) => feature ?? 0),
    nodes_values: { floats: nodes.map(({ values }) => values?.[0] ?? 0) },
    nodes_missing_value_tracks_true: nodes.map(({ isTrueIfMissing }) => (isTrueIfMissing ? 1 : 0)),
    nodes_truenodeids: nodes.map(({ idOf, ifTrue }) => idOf(ifTrue)),
    nodes_falsenodeids: nodes.map(({ idOf, ifFalse }) => idOf(ifFalse)),
    [`${prefix}_treeids`]: votes.map(({ tree }) => tree),
    [`${prefix}_nodeids`]: votes.map(({ id }) => id),
    [`${prefix}_ids`]: votes.map(({ target }) => target),
    [`${prefix}_weights`]: { floats: votes.map(({ weight }) => weight) },
  };
}

/** For TreeEnsemble, whose leaves have one vote each. `tensorOf` takes a list of numbers. */
export function attributesByPositions(forest, tensorOf) {
  const nodes = forest.flatMap(nodesOf);
  const leaves = nodes.filter(({ votes }) => votes);
  const branches = nodes.filter(({ votes }) => !votes);
  const position = (node) => (node.votes ? leaves : branches).indexOf(node);
  const sets = branches.filter(({ mode }) => mode === "MEMBER");
  const modeNumbers = Uint8Array.from(branches, ({ mode }) => modes.indexOf(mode));
  return {
    tree_roots: forest.map(position),
    nodes_modes: { type: "uint8", shape: [branches.length], data: modeNumbers },
    nodes_featureids: branches.map(({ feature }) => feature),
    nodes_splits: tensorOf(branches.map(({ values }) => values[0])),
    nodes_missing_value_tracks_true: branches.map(({ isTrueIfMissing }) => Number(isTrueIfMissing)),
    nodes_truenodeids: branches.map(({ ifTrue }) => position(ifTrue)),
    nodes_trueleafs: branches.map(({ ifTrue }) => (ifTrue.votes ? 1 : 0)),
    nodes_falsenodeids: branches.map(({ ifFalse }) => position(ifFalse)),
    nodes_falseleafs: branches.map(({ ifFalse }) => (ifFalse.votes ? 1 : 0)),
    leaf_targetids: leaves.map(({ votes }) => votes[0][0]),
    leaf_weights: tensorOf(leaves.map(({ votes }) => votes[0][1])),
    ...(sets.length > 0 && {
      membership_values: tensorOf(sets.flatMap(({ values }) => [...values, Number.NaN])),
    }),
  };
}

/** The votes of the leaf that a row reaches. */
export function votesFor(node, row) {
  if (node.votes) return node.votes;
  const [x, [t]] = [row[node.feature], node.values];
  const isMember = node.values.some((value) => value === x);
  const outcomes = [x <= t, x < t, x >= t, x > t, x === t, x !== t, isMember];
  const isTrue = outcomes[modes.indexOf(node.mode)] || (node.isTrueIfMissing && Number.isNaN(x));
  return votesFor(isTrue ? node.ifTrue : node.ifFalse, row);
}
