// Compares a method with a reference in float64. The tolerances that the tests give are those of
// WebNN's conformance tests, or tighter.
import assert from "node:assert/strict";
import { startEngine } from "../support/engine.mjs";
import { drawn, mapped, roundEven, sum } from "./tensors.mjs";

export const engine = await startEngine();

const formats = { float32: { bits: 23, lowest: -126 }, float16: { bits: 10, lowest: -14 } };

/** The unit in the last place of a float near `value`. */
function unitAt(value, type) {
  const { bits, lowest } = formats[type];
  return 2 ** (Math.max(lowest, Math.floor(Math.log2(Math.abs(value)))) - bits);
}

const rounded = (value, type) =>
  Number.isFinite(value) ? roundEven(value / unitAt(value, type)) * unitAt(value, type) : value;

function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const finite = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  const magnitude = exponent < 31 ? finite : fraction === 0 ? Infinity : NaN;
  return bits >> 15 ? -magnitude : magnitude;
}

export const numbersOf = ({ type, data }) =>
  Array.from(data, type === "float16" ? fromHalf : Number);

function assertNear(actual, expected, { ulps = 0, atol = 0 }, subject) {
  assert.deepEqual(actual.shape, expected.shape, subject);
  const isFloat = actual.type in formats;
  for (const [i, value] of numbersOf(actual).entries()) {
    const exact = Number(expected.data[i]);
    const wanted = isFloat ? rounded(exact, actual.type) : exact;
    const room = isFloat && Number.isFinite(wanted) ? ulps * unitAt(wanted, actual.type) + atol : 0;
    if (!(Object.is(value, wanted) || Math.abs(value - wanted) <= room))
      assert.fail(`${subject}: element ${i} is ${value}, not ${wanted}`);
  }
}

/** Runs a model on those of the feeds that it needs, and gives its outputs in order. */
function run(model, feeds) {
  const results = model.run(
    Object.fromEntries(model.inputs.map(({ name }) => [name, feeds[name]])),
  );
  model.dispose();
  return Object.values(results);
}

const named = (values, prefix) => Object.fromEntries(values.map((each, i) => [prefix + i, each]));

/** Along a drawn direction, each input's gradient must give the slope of the reference. */
function checkGradients(inputs, method, reference) {
  const g = engine.graph();
  const xs = inputs.map((input, i) => g.input(`x${i}`, { type: input.type, shape: input.shape }));
  const ys = [method(g, ...xs)].flat();
  const weights = ys.map(({ shape }) => mapped(drawn(shape), Math.fround));
  const loss = ys
    .map((y, k) => g.reduceSum(g.mul(y, g.constant(weights[k]))))
    .reduce((a, b) => g.add(a, b));
  const floats = inputs.flatMap(({ type }, i) => (type === "float32" ? [i] : []));
  const values = g.gradients(
    loss,
    floats.map((i) => xs[i]),
  );
  const gradients = run(g.build(named(values, "dx")), named(inputs, "x"));
  for (const [k, i] of floats.entries()) {
    const direction = drawn(inputs[i].shape).data;
    const lossAt = (step) => {
      const moved = { ...inputs[i], data: inputs[i].data.map((v, j) => v + step * direction[j]) };
      const results = [reference(...inputs.with(i, moved))].flat();
      return sum(results.flatMap(({ data }, n) => data.map((v, j) => v * weights[n].data[j])));
    };
    const slope = (lossAt(1e-6) - lossAt(-1e-6)) / 2e-6;
    const terms = direction.map((d, j) => d * gradients[k].data[j]);
    const room = 1e-4 * sum(terms.map(Math.abs)) + 1e-4;
    assert.ok(
      Math.abs(sum(terms) - slope) <= room,
      `${method}: the gradient of input ${i} gives ${sum(terms)}, not ${slope}`,
    );
  }
  g.dispose();
}

/**
 * Checks `method(g, ...values)` against `reference(...inputs)`, each of which gives a tensor or a
 * list of them. Inputs without a type are tried as float32 and as float16. They are fed, given as
 * constants, and fed to the graph's ONNX file.
 *
 * The options: `ulps` or `atol`, and `half` with others for float16; `type`, the results', if it is
 * not that of the floats; `gradient: false` where there is none; and `free`, some axes of the first
 * input that are also tried without a size, with the `shape` that the first result then has.
 */
export function check(inputs, method, reference, options = {}) {
  for (const type of Object.keys(formats)) {
    const given = inputs.map((x) => (x.type ? x : { type, ...mapped(x, (v) => rounded(v, type)) }));
    const feeds = named(given, "x");
    const expected = [reference(...given)].flat();
    const tolerance = (type === "float16" && options.half) || options;
    for (const way of ["fed", "constant", ...(options.free ? ["free"] : [])]) {
      const subject = `${method} of ${type}, ${way}, ${JSON.stringify(options.with) ?? ""}`;
      const g = engine.graph();
      const values = given.map((x, i) => {
        if (way === "constant") return g.constant(x);
        const shape = x.shape.map(
          (size, axis) => (way === "free" && i === 0 && options.free[axis]) || size,
        );
        return g.input(`x${i}`, { dataType: x.type, shape });
      });
      const ys = [method(g, ...values)].flat();
      if (way === "free") assert.deepEqual(ys[0].shape, options.shape, subject);
      else
        assert.deepEqual(
          ys.map((y) => y.shape),
          expected.map((y) => y.shape),
          subject,
        );
      const models = [g.build(named(ys, "y"))];
      if (way === "fed") models.push(engine.loadSync(g.toOnnx(named(ys, "y"))));
      for (const model of models) {
        for (const [k, result] of run(model, feeds).entries()) {
          assert.equal(result.type, options.type ?? type, subject);
          assertNear(result, expected[k], tolerance, subject);
        }
      }
      g.dispose();
    }
    if (type === "float32" && !options.type && options.gradient !== false)
      checkGradients(given, method, reference);
  }
}
