import { floats, scalar, tensor, uniform } from "../../peer/tensors.mjs";
import { agree, largestFloat, node, shown } from "../shader_case.mjs";

const everywhere = true;

/** Queries, keys and values, as [batch, heads, length, depth]. */
function heads({ batch = 1, count = 2, shared = count, queries, keys, depth, width = depth }) {
  return [
    uniform("float32", [batch, count, queries, depth], -2, 2),
    uniform("float32", [batch, shared, keys, depth], -2, 2),
    floats(batch, shared, keys, width),
  ];
}

for (const sizes of [
  { queries: 1, keys: 1, depth: 1 },
  { queries: 1, keys: 257, depth: 64, count: 9, shared: 3 },
  { queries: 3, keys: 5, depth: 3, width: 5, batch: 2 },
  { queries: 63, keys: 65, depth: 32 },
  { queries: 64, keys: 64, depth: 4, count: 4, shared: 1 },
  { queries: 65, keys: 63, depth: 65, width: 4 },
  { queries: 130, keys: 130, depth: 8, count: 1 },
  { queries: 5, keys: 33, depth: 128 },
  { queries: 4, keys: 9, depth: 256, count: 1 },
]) {
  for (const is_causal of sizes.queries > 1 ? [0, 1] : [0]) {
    const title = `Attention ${shown(sizes)}${is_causal ? ", causal" : ""}`;
    agree(title, heads(sizes), node("Attention", { is_causal }));
  }
}

const sizes = { batch: 2, queries: 5, keys: 70, depth: 8 };
agree(
  "Attention with a cap and a scale",
  heads(sizes),
  node("Attention", { softcap: { float: 0.05 }, scale: { float: 3 } }),
  { everywhere },
);
agree("Attention with large scores", heads(sizes), node("Attention", { scale: { float: 30 } }), {
  atol: 1e-4,
});
agree(
  "Attention with heads side by side",
  [floats(2, 5, 48), floats(2, 7, 24), floats(2, 7, 12)],
  node("Attention", { q_num_heads: 4, kv_num_heads: 2 }),
);
for (const queries of [1, 5]) {
  agree(
    `Attention of ${queries} after a cache`,
    [
      ...heads({ queries, keys: queries, depth: 8 }),
      null,
      floats(1, 2, 63, 8),
      floats(1, 2, 63, 8),
    ],
    node("Attention", { is_causal: 1, results: 3 }),
  );
}
agree(
  "Attention with counts of keys",
  [...heads(sizes), null, null, null, tensor("int64", [66, 7])],
  node("Attention", { is_causal: 1 }),
  { opset: 24 },
);
for (const shape of [
  [5, 70],
  [2, 1, 1, 70],
  [1, 2, 5, 70],
]) {
  agree(
    `Attention with a bias of [${shape}]`,
    [...heads(sizes), floats(...shape)],
    node("Attention"),
  );
}

/** Row 0 sees every key, 1 only the last, 2 only the first, 3 none, and 4 every other one. */
function mask(type, seen, hidden) {
  const { queries, keys } = sizes;
  const sees = [() => true, (k) => k === keys - 1, (k) => k === 0, () => false, (k) => k % 2];
  const values = sees.flatMap((row) =>
    Array.from({ length: keys }, (_, k) => (row(k) ? seen : hidden)),
  );
  return tensor(type, values, [queries, keys]);
}

function spelledOut(op, q, k, v, bias) {
  const scores = op("Mul", op("MatMul", q, op("Transpose", k, { perm: [0, 1, 3, 2] })), 0.35);
  return op("MatMul", op("Softmax", op("Add", scores, bias)), v);
}

agree("Attention with a mask of flags", [...heads(sizes), mask("bool", 1, 0)], node("Attention"));
for (const hidden of [-Infinity, -largestFloat]) {
  const operands = [...heads(sizes), mask("float32", 0, hidden)];
  agree(`Attention with a mask of ${hidden}`, operands, node("Attention"), { everywhere });
  agree(`attention spelled out, with a mask of ${hidden}`, operands, spelledOut, { everywhere });
}
agree(
  "attention spelled out, whose NaNs are replaced",
  [...heads(sizes), mask("float32", 0, -Infinity)],
  (op, q, k, v, bias) => {
    const scores = op("MatMul", q, op("Transpose", k, { perm: [0, 1, 3, 2] }));
    const weights = op("Softmax", op("Add", scores, bias));
    return op("MatMul", op("Where", op("IsNaN", weights), 0, weights), v);
  },
  { everywhere },
);

const spoiled = heads(sizes);
spoiled[0].data[9] = Number.NaN;
agree("a NaN in a query spoils only its row", spoiled, node("Attention"), { everywhere });

for (const [tokens, past, attributes] of [
  [65, 0, {}],
  [1, 64, {}],
  [3, 62, { local_window_size: 5 }],
  [1, 9, { smooth_softmax: 1, rotary_interleaved: 1 }],
]) {
  const cache = () => floats(1, 2, past, 16);
  const total = past + tokens;
  agree(
    `GroupQueryAttention of ${tokens} after ${past} ${shown(attributes)}`,
    [floats(1, tokens, 96), floats(1, tokens, 32), floats(1, tokens, 32), cache(), cache()],
    (op, ...values) =>
      op(
        "com.microsoft.GroupQueryAttention",
        ...values,
        ...[tensor("int32", [total - 1]), scalar("int32", total), floats(70, 8), floats(70, 8)],
        { num_heads: 6, kv_num_heads: 2, do_rotary: 1, results: 3, ...attributes },
      ),
    { forms: ["fed", "with constants"] },
  );
}

// Two sequences each: a padded prompt, a padded past, and a cache of a fixed size.
for (const [tokens, held, total, lasts] of [
  [5, 0, 5, [4, 2]],
  [1, 6, 7, [3, 6]],
  [1, 12, 8, [7, 5]],
]) {
  const fresh = (width) => floats(2, tokens, width);
  const cache = () => (held > 0 ? floats(2, 2, held, 16) : null);
  agree(
    `GroupQueryAttention of ${tokens} in a cache of ${held}, ending at ${lasts}`,
    [fresh(96), fresh(32), fresh(32), cache(), cache()],
    (op, ...values) =>
      op(
        "com.microsoft.GroupQueryAttention",
        ...values,
        ...[tensor("int32", lasts), scalar("int32", total), floats(70, 8), floats(70, 8)],
        { num_heads: 6, kv_num_heads: 2, do_rotary: 1, results: 3 },
      ),
    { forms: ["fed"] },
  );
}

agree("Einsum", [floats(2, 5, 7), floats(7, 3, 2)], node("Einsum", { equation: "bij,jkb->kib" }));

for (const [shape, pairs, attributes] of [
  [[2, 3, 5, 64], 32, {}],
  [[1, 1, 65, 6], 3, { interleaved: 1 }],
  [[2, 2, 3, 10], 2, { rotary_embedding_dim: 4 }],
  [[2, 5, 24], 4, { num_heads: 3, interleaved: 1 }],
]) {
  const tokens = [shape[0], shape.length === 4 ? shape[2] : shape[1]];
  const title = `RotaryEmbedding of [${shape}] ${shown(attributes)}`;
  const rotate = node("RotaryEmbedding", attributes);
  const positions = uniform("int64", tokens, 0, 70);
  agree(
    `${title}, by positions`,
    [floats(...shape), floats(70, pairs), floats(70, pairs), positions],
    rotate,
  );
  agree(title, [floats(...shape), floats(...tokens, pairs), floats(...tokens, pairs)], rotate);
}
