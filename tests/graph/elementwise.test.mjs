import { test } from "node:test";
import { check } from "./check.mjs";
import { at, drawn, mapped, positive, range, roundEven, sum, tensor, typed } from "./tensors.mjs";

/** The normal distribution function by Simpson's rule, which keeps the left tail. */
function normalCdf(x) {
  if (x > 0) return 1 - normalCdf(-x);
  const step = 9 / 4000;
  const weight = (i) => (i % 4000 === 0 ? 1 : 2 + 2 * (i % 2));
  const terms = range(4001).map((i) => weight(i) * Math.exp(-((x - i * step) ** 2) / 2));
  return (sum(terms) * step) / 3 / Math.sqrt(2 * Math.PI);
}

const clamp = (v, low, high) => Math.min(Math.max(v, low), high);
const trigonometric = { ulps: 1 };

/** A method, its formula, its tolerance, and the range of its inputs. */
const functions = [
  ["abs", Math.abs],
  ["ceil", Math.ceil],
  ["floor", Math.floor],
  ["identity", (v) => v],
  ["neg", (v) => -v],
  ["relu", (v) => Math.max(v, 0)],
  ["roundEven", roundEven],
  ["sign", Math.sign],
  ["sin", Math.sin, trigonometric, [-100, 100]],
  ["cos", Math.cos, trigonometric, [-100, 100]],
  ["tan", Math.tan, trigonometric, [-1.5, 1.5]],
  ["erf", (v) => 2 * normalCdf(v * Math.SQRT2) - 1, { ulps: 8 }],
  ["exp", Math.exp, { ulps: 32, half: { ulps: 1 } }, [-20, 10]],
  ["log", Math.log, { ulps: 2 }, [0.01, 100]],
  ["sqrt", Math.sqrt, { ulps: 1 }, [0.01, 100]],
  ["reciprocal", (v) => 1 / v, { ulps: 2 }, [0.1, 100]],
  ["tanh", Math.tanh, { ulps: 16 }],
  ["sigmoid", (v) => 1 / (1 + Math.exp(-v)), { ulps: 34, half: { ulps: 3 } }, [-20, 20]],
  ["softplus", (v) => Math.log1p(Math.exp(v)), { ulps: 18 }, [-20, 20]],
  ["softsign", (v) => v / (1 + Math.abs(v)), { ulps: 3 }],
  ["gelu", (v) => v * normalCdf(v), { ulps: 18 }],
  ["hardSwish", (v) => (v * clamp(v + 3, 0, 6)) / 6, { ulps: 4 }],
  ["hardSigmoid", (v) => clamp(0.2 * v + 0.5, 0, 1), { ulps: 2 }, [-1, 4]],
  ["leakyRelu", (v) => (v < 0 ? v * 0.01 : v), { ulps: 1 }],
  ["elu", (v) => (v < 0 ? Math.expm1(v) : v), { ulps: 18 }],
  ["linear", (v) => v],
  ["clamp", (v) => v],
];

for (const [name, formula, tolerance, limits = []] of functions) {
  test(name, () => {
    const method = (g, x) => g[name](x, { label: name });
    const reference = (x) => mapped(x, formula);
    check([drawn([3, 7], ...limits)], method, reference, {
      ...tolerance,
      free: ["n"],
      shape: ["n", 7],
    });
    check([drawn([], ...limits)], method, reference, tolerance);
  });
}

test("the options of the activations", () => {
  const cases = [
    ["elu", { alpha: 0.3 }, (v) => (v < 0 ? 0.3 * Math.expm1(v) : v), 18],
    ["elu", { alpha: -2 }, (v) => (v < 0 ? -2 * Math.expm1(v) : v), 18],
    ["leakyRelu", { alpha: -1.7 }, (v) => (v < 0 ? -1.7 * v : v), 1],
    ["hardSigmoid", { alpha: 0.1, beta: 0.8 }, (v) => clamp(0.1 * v + 0.8, 0, 1), 2],
    ["linear", { alpha: 0.7, beta: 9.1 }, (v) => 0.7 * v + 9.1, 2],
    ["clamp", { minValue: -1.5, maxValue: 2n }, (v) => clamp(v, -1.5, 2), 0],
    ["clamp", { minValue: NaN, maxValue: 1e40 }, (v) => v, 0],
  ];
  for (const [name, options, formula, ulps] of cases)
    check(
      [drawn([20])],
      (g, x) => g[name](x, options),
      (x) => mapped(x, formula),
      { ulps, with: name },
    );
});

test("the far tails of exp and gelu", () => {
  const tails = (data, name, formula, ulps) =>
    check(
      [typed("float32", [data.length], data)],
      (g, x) => g[name](x),
      (x) => mapped(x, formula),
      { ulps, type: "float32" },
    );
  tails([-95, -90, -88], "exp", Math.exp, 32);
  tails([-2, -5, -10], "gelu", (v) => v * normalCdf(v), 18);
});

function checkPairs(name, formula, options, draw = drawn) {
  const reference = (a, b) => tensor([2, 3, 4], (p) => formula(at(a, p), at(b, p)));
  for (const shapes of [
    [[2, 3, 4], []],
    [
      [3, 1],
      [2, 1, 4],
    ],
  ])
    check(
      shapes.map((shape) => draw(shape)),
      (g, a, b) => g[name](a, b),
      reference,
      { ...options, with: name },
    );
}

test("arithmetic broadcasts both operands", () => {
  checkPairs("add", (a, b) => a + b, { ulps: 1 });
  checkPairs("sub", (a, b) => a - b, { ulps: 1 });
  checkPairs("mul", (a, b) => a * b, { ulps: 1 });
  checkPairs("div", (a, b) => a / b, { ulps: 2 }, positive);
  checkPairs("pow", (a, b) => a ** b, { ulps: 2 }, positive);
  checkPairs("max", Math.max);
  checkPairs("min", Math.min);
  checkPairs("prelu", (a, b) => (a < 0 ? a * b : a), { ulps: 1 });
});

test("comparisons give bool", () => {
  const ties = (shape) => mapped(drawn(shape, -1, 2), (v) => (v > 1.7 ? NaN : Math.floor(v)));
  const formulas = {
    equal: (a, b) => a === b,
    notEqual: (a, b) => a !== b,
    greater: (a, b) => a > b,
    greaterOrEqual: (a, b) => a >= b,
    lesser: (a, b) => a < b,
    lesserOrEqual: (a, b) => a <= b,
  };
  for (const [name, formula] of Object.entries(formulas))
    checkPairs(name, formula, { type: "bool" }, ties);
  const special = { shape: [5], data: [NaN, Infinity, -Infinity, 0, 65504] };
  check(
    [special],
    (g, x) => [g.isNaN(x), g.isInfinite(x)],
    (x) => [mapped(x, Number.isNaN), mapped(x, (v) => Math.abs(v) === Infinity)],
    { type: "bool" },
  );
});

test("a truth value is a bool, or any uint8", () => {
  const bytes = typed("uint8", [4], [0, 0, 2, 255]);
  for (const other of [typed("uint8", [4], [0, 1, 0, 128]), typed("bool", [4], [0, 1, 0, 1])]) {
    check(
      [bytes, other],
      (g, a, b) => [g.logicalAnd(a, b), g.logicalOr(b, a), g.logicalXor(a, b), g.logicalNot(a)],
      () =>
        [
          [0, 0, 0, 1],
          [0, 1, 1, 1],
          [0, 1, 1, 0],
          [1, 1, 0, 0],
        ].map((data) => ({ shape: [4], data })),
      { type: "bool" },
    );
    check(
      [other, drawn([3, 1]), drawn([4])],
      (g, condition, yes, no) => g.where(condition, yes, no),
      (condition, yes, no) => tensor([3, 4], (p) => at(at(condition, p) ? yes : no, p)),
    );
  }
});

test("cast", () => {
  for (const type of ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
    check(
      [drawn([9], 0, 120)],
      (g, x) => g.cast(x, type),
      (x) => mapped(x, Math.trunc),
      { type },
    );
  for (const type of ["float16", "float32"])
    check(
      [drawn([9])],
      (g, x) => g.cast(x, type),
      (x) => x,
      { type },
    );
});
