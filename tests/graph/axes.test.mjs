// The methods that reduce or move elements along axes, and the matrix products.
import { test } from "node:test";
import { check } from "./check.mjs";
import {
  along,
  at,
  drawn,
  positions,
  positive,
  product,
  range,
  relaid,
  sum,
  tensor,
  typed,
} from "./tensors.mjs";

function reduced(x, { axes = range(x.shape.length), keepDimensions }, formula) {
  const kept = x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const { data } = tensor(kept, (p) => formula(along(x, p, axes)));
  return { shape: kept.filter((_, axis) => keepDimensions || !axes.includes(axis)), data };
}

const squares = (values) => sum(values.map((v) => v * v));

/** Each formula, its tolerance for n elements, and how to draw them. */
const reductions = {
  reduceL1: [(values) => sum(values.map(Math.abs)), (n) => n, drawn],
  reduceL2: [(values) => Math.sqrt(squares(values)), (n) => 2 * n + 1, drawn],
  reduceLogSum: [(values) => Math.log(sum(values)), (n) => n + 18, (shape) => drawn(shape, 2, 99)],
  reduceLogSumExp: [
    (values) => Math.log(sum(values.map(Math.exp))),
    (n) => 2 * n + 18,
    (shape) => drawn(shape, 1, 200),
  ],
  reduceMax: [(values) => Math.max(...values), () => 0, drawn],
  reduceMean: [(values) => sum(values) / values.length, (n) => n + 2, positive],
  reduceMin: [(values) => Math.min(...values), () => 0, drawn],
  reduceProduct: [product, (n) => n, positive],
  reduceSum: [sum, (n) => n, positive],
  reduceSumSquare: [squares, (n) => 2 * n, drawn],
};

for (const [name, [formula, tolerance, draw]] of Object.entries(reductions)) {
  test(name, () => {
    const cases = [
      [{}, 24, []],
      [{ keepDimensions: true }, 24, [1, 1, 1]],
      [{ axes: [1] }, 3, ["n", 4]],
      [{ axes: [2, 0], keepDimensions: true }, 8, [1, 3, 1]],
      [{ axes: [] }, 1, ["n", 3, 4]],
    ];
    for (const [options, count, shape] of cases) {
      check(
        [draw([2, 3, 4])],
        (g, x) => g[name](x, options),
        (x) => reduced(x, options, formula),
        { ulps: tolerance(count), free: ["n"], shape, with: options },
      );
    }
    check(
      [draw([])],
      (g, x) => g[name](x),
      (x) => reduced(x, {}, formula),
      { ulps: tolerance(1) },
    );
  });
}

test("argMin and argMax give the first of equal elements", () => {
  const x = { shape: [2, 3], data: [1, 5, 5, 1, -2, -2] };
  for (const [name, extreme] of [
    ["argMin", Math.min],
    ["argMax", Math.max],
  ]) {
    const index = (values) => values.indexOf(extreme(...values));
    check(
      [x],
      (g, v) => g[name](v, 1),
      (v) => reduced(v, { axes: [1] }, index),
      { type: "int32", free: ["n"], shape: ["n"] },
    );
    check(
      [x],
      (g, v) => g[name](v, 0, { keepDimensions: true, outputDataType: "int64" }),
      (v) => reduced(v, { axes: [0], keepDimensions: true }, index),
      { type: "int64" },
    );
  }
});

test("cumulativeSum", () => {
  for (const [axis, exclusive, reversed] of positions([2, 2, 2])) {
    const options = { exclusive: exclusive === 1, reversed: reversed === 1 };
    const counts = (i, own) => (i === own ? !exclusive : i > own === options.reversed);
    check(
      [positive([3, 5])],
      (g, x) => g.cumulativeSum(x, axis, options),
      (x) => tensor(x.shape, (p) => sum(along(x, p, [axis]).filter((_, i) => counts(i, p[axis])))),
      { ulps: 2, free: ["n"], shape: ["n", 5], with: options },
    );
  }
});

test("softmax", () => {
  for (const axis of [0, 2]) {
    const share = (x, p) => Math.exp(at(x, p)) / sum(along(x, p, [axis]).map(Math.exp));
    check(
      [drawn([3, 2, 3])],
      (g, x) => g.softmax(x, axis, { label: "p" }),
      (x) => tensor(x.shape, (p) => share(x, p)),
      { ulps: 12 },
    );
  }
});

test("matmul and gemm", () => {
  const dot = (a, b, [...p]) =>
    sum(range(3).map((k) => at(a, p.with(-1, k)) * at(b, p.with(-2, k))));
  check(
    [positive([2, 1, 4, 3]), positive([2, 3, 5])],
    (g, a, b) => g.matmul(a, b),
    (a, b) => tensor([2, 2, 4, 5], (p) => dot(a, b, p)),
    { ulps: 6 },
  );
  check(
    [positive([3, 4]), positive([5, 3]), positive([4, 1])],
    (g, a, b, c) => g.gemm(a, b, { c, alpha: 0.3, beta: 1.7, aTranspose: true, bTranspose: true }),
    (a, b, c) =>
      tensor(
        [4, 5],
        (p) => 0.3 * dot(relaid(a, "ij", "ji"), relaid(b, "ij", "ji"), p) + 1.7 * at(c, p),
      ),
    { ulps: 9 },
  );
});

/** Checks a method on a tensor of [3, 4]. `source` gives an element's position in it, or a value. */
function checkMove(method, shape, source, options) {
  const element = (x, from) => (Array.isArray(from) ? at(x, from) : from);
  check([drawn([3, 4])], method, (x) => tensor(shape, (p) => element(x, source(...p))), options);
}

const keepsShape = { free: ["n", "m"], shape: ["n", "m"] };

test("reverse", () => {
  checkMove(
    (g, x) => g.reverse(x),
    [3, 4],
    (i, j) => [2 - i, 3 - j],
    keepsShape,
  );
  checkMove(
    (g, x) => g.reverse(x, { axes: [1] }),
    [3, 4],
    (i, j) => [i, 3 - j],
    { free: ["n"], shape: ["n", 4] },
  );
  checkMove(
    (g, x) => g.reverse(x, { axes: [] }),
    [3, 4],
    (i, j) => [i, j],
  );
  check(
    [drawn([])],
    (g, x) => g.reverse(x),
    (x) => x,
  );
});

test("triangular", () => {
  checkMove(
    (g, x) => g.triangular(x),
    [3, 4],
    (i, j) => (j >= i ? [i, j] : 0),
    keepsShape,
  );
  for (const diagonal of [-5, -1, 2, 2 ** 31 - 1]) {
    checkMove(
      (g, x) => g.triangular(x, { diagonal }),
      [3, 4],
      (i, j) => (j - i >= diagonal ? [i, j] : 0),
    );
    checkMove(
      (g, x) => g.triangular(x, { diagonal, upper: false }),
      [3, 4],
      (i, j) => (j - i <= diagonal ? [i, j] : 0),
    );
  }
});

test("reshape, transpose, slice, split, concat, expand, tile and pad", () => {
  checkMove(
    (g, x) => g.reshape(x, [12]),
    [12],
    (i) => [i >> 2, i % 4],
  );
  checkMove(
    (g, x) => g.transpose(x, { permutation: [1, 0] }),
    [4, 3],
    (i, j) => [j, i],
  );
  checkMove(
    (g, x) => g.slice(x, [1, 1], [2, 3], { strides: [1, 2] }),
    [2, 2],
    (i, j) => [1 + i, 1 + 2 * j],
  );
  checkMove(
    (g, x) => g.split(x, [1, 2])[1],
    [2, 4],
    (i, j) => [1 + i, j],
  );
  checkMove(
    (g, x) => g.concat(g.split(x, 2, { axis: 1 }), 0),
    [6, 2],
    (i, j) => [i % 3, i < 3 ? j : j + 2],
  );
  checkMove(
    (g, x) => g.expand(x, [2, 3, 4]),
    [2, 3, 4],
    (_, i, j) => [i, j],
  );
  checkMove(
    (g, x) => g.tile(x, [1, 2]),
    [3, 8],
    (i, j) => [i, j % 4],
  );
  const padded = (options) => (g, x) => g.pad(x, [2, 0], [0, 1], options);
  checkMove(
    padded({ value: -Infinity }),
    [5, 5],
    (i, j) => (i < 2 || j > 3 ? -Infinity : [i - 2, j]),
    { gradient: false },
  );
  checkMove(padded({ mode: "edge" }), [5, 5], (i, j) => [Math.max(i - 2, 0), Math.min(j, 3)]);
  checkMove(padded({ mode: "reflection" }), [5, 5], (i, j) => [Math.abs(i - 2), j > 3 ? 2 : j]);
  check(
    [drawn([])],
    (g, x) => [
      g.pad(x, [], []),
      g.tile(x, []),
      g.transpose(x, { permutation: [] }),
      g.slice(x, [], []),
      g.expand(x, []),
    ],
    (x) => [x, x, x, x, x],
  );
});

/** A copy of x, with each of `updates` at the position that `target` gives for its own. */
function scattered(x, updates, target) {
  const moved = new Map(positions(updates.shape).map((p) => [`${target(...p)}`, at(updates, p)]));
  return tensor(x.shape, (p) => moved.get(`${p}`) ?? at(x, p));
}

for (const type of ["int32", "uint32", "int64"]) {
  test(`the gathers and scatters, with indices of ${type}`, () => {
    const x = drawn([3, 4]);
    const columns = typed(type, [3, 2], [3, 0, 1, 2, 0, 3]);
    const rows = typed(type, [2, 1], [2, 0]);
    check(
      [x, columns],
      (g, v, i) => g.gather(v, i, { axis: 1 }),
      (v) => tensor([3, 3, 2], ([i, ...p]) => at(v, [i, at(columns, p)])),
      { free: ["n"], shape: ["n", 3, 2] },
    );
    check(
      [x, columns],
      (g, v, i) => g.gatherElements(v, i, { axis: 1 }),
      (v) => tensor([3, 2], (p) => at(v, [p[0], at(columns, p)])),
    );
    check(
      [x, rows],
      (g, v, i) => g.gatherND(v, i),
      (v) => tensor([2, 4], ([i, j]) => at(v, [rows.data[i], j])),
    );
    check(
      [x, columns, drawn([3, 2])],
      (g, v, i, updates) => g.scatterElements(v, i, updates, { axis: 1 }),
      (v, _, updates) => scattered(v, updates, (i, j) => [i, at(columns, [i, j])]),
      { free: ["n"], shape: ["n", 4] },
    );
    check(
      [x, rows, drawn([2, 4])],
      (g, v, i, updates) => g.scatterND(v, i, updates),
      (v, _, updates) => scattered(v, updates, (i, j) => [rows.data[i], j]),
      { free: ["n"], shape: ["n", 4] },
    );
  });
}
