import assert from "node:assert/strict";
import { test } from "node:test";
import { startEngine } from "../support/engine.mjs";
import { check } from "./check.mjs";
import { at, drawn, mapped, roundEven, tensor } from "./tensors.mjs";

const ranges = {
  int4: [-8, 7],
  uint4: [0, 15],
  int8: [-128, 127],
  uint8: [0, 255],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
};

const shape = [2, 4, 6];
/** For the whole tensor, along an axis, in blocks along one, and then in forms that ONNX lacks. */
const scaleShapes = [[], [1, 1, 1], [1, 4, 1], [2, 4, 3], [2, 4, 6], [1, 1, 2], [1, 2, 3]];

/** The scale or the zero point of the block that a position lies in. */
const ofBlock = (parameter, position) =>
  at(
    parameter,
    parameter.shape.map((count, axis) => Math.floor((position[axis] * count) / shape[axis])),
  );

const integers = (type, sizes, low, high) => ({
  type,
  ...mapped(drawn(sizes, low, high), Math.floor),
});

for (const [type, [lowest, highest]] of Object.entries(ranges)) {
  const [low, high] = [Math.max(lowest, -300), Math.min(highest, 300)];
  const freeBatch = (sizes) => (sizes[0] === 2 ? {} : { free: ["n"], shape: ["n", 4, 6] });

  test(`quantizeLinear to ${type}`, () => {
    for (const sizes of scaleShapes) {
      // With these the quotients are exact, and many are ties.
      const halves = mapped(drawn(shape, 2 * low - high, 2 * high), (v) => Math.round(v) / 2);
      const powers = mapped(drawn(sizes, -1, 2), (v) => 2 ** Math.floor(v));
      check(
        [halves, powers, integers(type, sizes, low / 2, high / 2)],
        (g, x, scale, zeroPoint) => g.quantizeLinear(x, scale, zeroPoint),
        (x, scale, zeroPoint) =>
          tensor(shape, (p) => {
            const value = roundEven(at(x, p) / ofBlock(scale, p)) + ofBlock(zeroPoint, p);
            return Math.min(Math.max(value, lowest), highest);
          }),
        { type, with: sizes, ...freeBatch(sizes) },
      );
    }
  });

  test(`dequantizeLinear from ${type}`, () => {
    for (const sizes of scaleShapes) {
      const near = (each) => integers(type, each, highest - (high - low), highest);
      check(
        [near(shape), drawn(sizes, 0.1, 3), near(sizes)],
        (g, x, scale, zeroPoint) => g.dequantizeLinear(x, scale, zeroPoint),
        (x, scale, zeroPoint) =>
          tensor(shape, (p) => (at(x, p) - ofBlock(zeroPoint, p)) * ofBlock(scale, p)),
        { ulps: 1, gradient: false, with: sizes, ...freeBatch(sizes) },
      );
    }
  });
}

test("a scale of a free size goes with a zero point of one element", async () => {
  const g = (await startEngine()).graph();
  const scale = g.input("scale", { shape: [null] });
  const y = g.quantizeLinear(g.constant([2, 4, 6]), scale, g.constant("uint8", 1));
  assert.deepEqual([...g.build({ y }).run({ scale: [2] }).y.data], [2, 3, 4]);
});
