// Every value of each narrow type, and every boundary between two, against a search for the nearest.
import assert from "node:assert/strict";
import { test } from "node:test";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { error, plain, startEngine } from "../support/engine.mjs";
import {
  bitsOf,
  decode,
  narrowFloats,
  narrowIntegers,
  pack,
  wrap,
} from "../support/narrow_types.mjs";
import { typeNumber, writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();
const upTo = (length) => Array.from({ length }, (_, i) => i);
const codesOf = (type) => upTo(2 ** bitsOf(type));
const valuesOf = ({ type, data }) => Array.from(data, (bits) => decode(type, bits));
const signedFloats = Object.keys(narrowFloats).filter((type) => type !== "float8e8m0");

/** Without an operator, it only passes the tensor through a model. */
function apply(tensor, op = "Identity", attributes = {}) {
  const g = engine.graph();
  const model = g.build({ y: g.op(op, [g.input("x", { type: tensor.type })], attributes) });
  try {
    return model.run({ x: tensor }).y;
  } finally {
    model.dispose();
    g.dispose();
  }
}

const cast = (type, data, to, attributes) =>
  apply({ type, data }, "Cast", { to: typeNumber(to), ...attributes });

/** The finite values from 0 up, and the one that would come next. */
function ladderOf(type) {
  const values = upTo(2 ** (bitsOf(type) - 1))
    .map((bits) => decode(type, bits))
    .filter(Number.isFinite);
  const last = values.at(-1);
  return [...values, last + 2 ** (Math.floor(Math.log2(last)) - narrowFloats[type][1])];
}

function nearest(type, ladder, x, saturates) {
  if (Number.isNaN(x)) return x;
  const sign = x < 0 || Object.is(x, -0) ? -1 : 1;
  const middle = (i) => (ladder[i] + ladder[i + 1]) / 2;
  let i = 0;
  while (sign * x > middle(i) || (sign * x === middle(i) && i % 2 === 1)) i++;
  if (i === 0 && type.endsWith("uz")) return 0;
  if (i < ladder.length - 1) return sign * ladder[i];
  if (saturates || type === "float4e2m1") return sign * ladder.at(-2);
  return type === "float8e5m2" ? sign * Infinity : Number.NaN;
}

/** Each value and each middle between two, and what is off those by a share of `epsilon`. */
const around = (ladder, epsilon) =>
  ladder
    .flatMap((value, i) => [value, (value + (ladder[i + 1] ?? 0)) / 2])
    .flatMap((value) => [value, value * (1 - epsilon), value * (1 + epsilon)]);

const sources = [
  ["float32", Float32Array, 2 ** -23],
  ["float64", Float64Array, 2 ** -52],
];

for (const type of Object.keys(narrowFloats)) {
  test(`every ${type} becomes its value`, () => {
    const bits = Uint8Array.from(codesOf(type));
    const values = valuesOf({ type, data: bits });
    for (const to of ["float32", "float64"])
      assert.deepEqual(Array.from(cast(type, bits, to).data), values);
    for (const to of ["float16", "bfloat16", "int8", "uint32", "int64", "bool", "int4"]) {
      const picks = codesOf(type).filter((code) => !Number.isNaN(values[code]));
      const floats = Float32Array.from(picks, (code) => values[code]);
      assert.deepEqual(cast(type, Uint8Array.from(picks), to), cast("float32", floats, to));
    }
  });

  test(`plain numbers are fed to ${type} as values`, () => {
    const codes = codesOf(type).filter((bits) => !Number.isNaN(decode(type, bits)));
    const values = valuesOf({ type, data: codes });
    assert.deepEqual(Array.from(apply({ type, data: values }).data), codes);
    const tooLarge = 2 * Math.max(...values.filter(Number.isFinite));
    assert.throws(() => apply({ type, data: [tooLarge] }), error("badType", /cannot hold/));
    if (type === "float4e2m1") return;
    assert.deepEqual(valuesOf(apply({ type, data: [Number.NaN] })), [Number.NaN]);
  });
}

for (const type of signedFloats) {
  test(`a Cast to ${type} rounds once, to the nearest`, () => {
    const ladder = ladderOf(type);
    const specials = [1e-45, 3e38, 1e300, Infinity, ...(bitsOf(type) === 8 ? [Number.NaN] : [])];
    const inputs = sources.map(([from, Class, epsilon]) => [
      from,
      Class.from([...around(ladder, epsilon), ...specials].flatMap((x) => [x, -x])),
    ]);
    inputs.push(["int32", Int32Array.from(upTo(601), (i) => (i - 300) * 211)]);
    inputs.push(["uint8", Uint8Array.from(upTo(256))]);
    for (const saturate of [0, 1]) {
      for (const [from, data] of inputs) {
        const expected = Array.from(data, (x) => nearest(type, ladder, x, saturate));
        assert.deepEqual(valuesOf(cast(from, data, type, { saturate })), expected);
      }
    }
    const held = around(ladder.slice(0, -1), 2 ** -52).flatMap((x) => [x, -x]);
    assert.deepEqual(apply({ type, data: held }), cast("float64", held, type));
  });
}

test("a Cast to float8e8m0 follows round_mode and saturate", () => {
  const powers = upTo(255).map((code) => 2 ** (code - 127));
  const rules = {
    up: (x) => powers.find((power) => power >= x),
    down: (x) => powers.findLast((power) => power <= x),
    nearest: (x) => powers.find((power) => x < 1.5 * power),
  };
  for (const [from, Class, epsilon] of sources) {
    const data = Class.from([...around(powers, 2 * epsilon), 0, -1, 3e38, Infinity, Number.NaN]);
    for (const [round_mode, rule] of Object.entries(rules)) {
      for (const saturate of [0, 1]) {
        const expected = Array.from(data, (x) => {
          const held = Math.min(Math.max(x, powers[0]), powers[254]);
          return Number.isNaN(x) || (held !== x && !saturate) ? Number.NaN : rule(held);
        });
        const actual = cast(from, data, "float8e8m0", { round_mode, saturate });
        assert.deepEqual(valuesOf(actual), expected);
      }
    }
  }
  assert.throws(
    () => cast("float32", [1], "float8e8m0", { round_mode: "even" }),
    error("unsupported", /round_mode/),
  );
});

for (const type of narrowIntegers) {
  const all = codesOf(type).map((code) => wrap(type, code));

  test(`a Cast to ${type} keeps the low bits, and one from it the value`, () => {
    const wholes = upTo(41).map((i) => i - 20);
    for (const from of ["int8", "int16", "int64", "float16", "float32", "float64"]) {
      const expected = wholes.map((x) => wrap(type, x));
      assert.deepEqual(Array.from(cast(from, wholes, type).data), expected);
    }
    for (const to of ["int8", "int64", "float32", "float64"])
      assert.deepEqual(plain(cast(type, all, to))[2], all);
    for (const to of narrowIntegers) {
      const expected = all.map((x) => wrap(to, x));
      assert.deepEqual(Array.from(cast(type, all, to).data), expected);
    }
  });

  test(`a fraction becomes the ${type} that it does in onnxruntime`, async () => {
    const data = Float32Array.from([...upTo(73).map((i) => i / 4 - 9), 0.49999997, -0.49999997]);
    const bytes = writeOnnx({
      opset: 25,
      inputs: { x: ["float32"] },
      outputs: { y: ["int8"] },
      nodes: [
        { op: "Cast", inputs: ["x"], outputs: ["narrow"], attributes: { to: typeNumber(type) } },
        { op: "Cast", inputs: ["narrow"], outputs: ["y"], attributes: { to: typeNumber("int8") } },
      ],
    });
    const x = { type: "float32", shape: [data.length], data };
    const { y } = await outputsIn(loadInOnnxRuntime, bytes, { x });
    assert.deepEqual(Array.from(cast("float32", data, type).data), Array.from(y.data));
  });

  test(`${type} is fed packed or not, and only what it holds`, () => {
    const tensor = { type, shape: [all.length - 1], data: all.slice(1) };
    assert.deepEqual(plain(apply(pack(tensor))), plain(tensor));
    const Class = apply(tensor).data.constructor;
    for (const outside of [Math.min(...all) - 1, Math.max(...all) + 1]) {
      for (const data of [[0, outside], Class.of(0, outside)])
        assert.throws(() => apply({ type, data }), error("badType", /cannot hold.*element 1/));
    }
    assert.throws(() => apply({ type, shape: [9], data: new Class(2) }), error("badShape"));
  });
}

test("BitCast keeps the bits between types of one width", () => {
  const bitCast = (type, data, to) =>
    Array.from(apply({ type, data }, "BitCast", { to: typeNumber(to) }).data);
  assert.deepEqual(bitCast("int8", [-1, 56], "float8e4m3fn"), [255, 56]);
  assert.deepEqual(bitCast("float8e5m2", [-0, 1], "int8"), [-128, 60]);
  assert.deepEqual(bitCast("float8e5m2", [0, 1], "bool"), [0, 1]);
  assert.deepEqual(bitCast("float4e2m1", [-6, 6], "int4"), [-1, 7]);
  assert.deepEqual(bitCast("int4", [-1, 7], "float4e2m1"), [15, 7]);
  assert.deepEqual(bitCast("uint2", [3, 1], "int2"), [-1, 1]);
  assert.throws(() => bitCast("int4", [1], "int8"), error("badType", /differ in width/));
});
