import assert from "node:assert/strict";
import { test } from "node:test";
import { Tensor } from "fourlane";
import { imageToTensor, tensorToImageData } from "fourlane/image";
import { pillow } from "./pillow.mjs";

const bytesOf = (tensor, options) => [...tensorToImageData(tensor, options).data];

test("the options that made a tensor give the picture back", async () => {
  const { width, height, data } = pillow.noise;
  const normalized = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
  const ways = [
    {},
    normalized,
    { ...normalized, channels: "bgr", layout: "nhwc" },
    { type: "uint8" },
    { channels: "rgba" },
    { scale: 1, mean: 127.5, std: 128 },
  ];
  for (const options of ways) {
    const back = tensorToImageData(await imageToTensor(pillow.noise, options), options);
    assert.deepEqual([back.width, back.height], [width, height]);
    assert.deepEqual(Uint8Array.from(back.data.filter((_, i) => i % 4 < 3)), data);
    assert.ok(back.data.every((byte, i) => i % 4 < 3 || byte === 255));
  }
});

test("one channel is gray or the opacity, in any shape and of any type", () => {
  const data = Float32Array.of(-1, 0.2);
  for (const shape of [
    [1, 2],
    [1, 1, 2],
    [1, 1, 1, 2],
  ])
    assert.deepEqual(bytesOf({ shape, data }), [0, 0, 0, 255, 51, 51, 51, 255]);
  const mask = { shape: [1, 2], data };
  assert.deepEqual(bytesOf(mask, { layout: "nhwc" }), bytesOf(mask));
  assert.deepEqual(bytesOf(mask, { channels: "alpha" }), [255, 255, 255, 0, 255, 255, 255, 51]);
  assert.deepEqual(bytesOf(new Tensor("bool", [true], [1, 1])), [255, 255, 255, 255]);
  assert.deepEqual(bytesOf({ shape: [1, 1], data: BigInt64Array.of(7n) }), [7, 7, 7, 255]);
});

test("colors paint classes, from their numbers or from their scores", () => {
  const colors = [
    [0, 0, 0, 0],
    [255, 0, 0],
  ];
  const expected = [255, 0, 0, 255, 0, 0, 0, 0];
  const tensors = [
    { shape: [1, 1, 2], data: BigInt64Array.of(1n, 0n) },
    { shape: [1, 2], data: Float32Array.of(0.7, 0.3) },
    { shape: [1, 2, 1, 2], data: Float32Array.of(-5, 3, -4, 2) },
  ];
  for (const tensor of tensors) assert.deepEqual(bytesOf(tensor, { colors }), expected);
});

test("a tensor that is no picture is a FourlaneError that says why", () => {
  const zeros = (...shape) => ({ shape, data: new Float32Array(shape.reduce((a, b) => a * b)) });
  const cases = [
    [undefined, {}, "badType", /data/],
    [{ type: "float16", shape: [1, 1], data: Uint16Array.of(1) }, {}, "badType", /Uint16Array/],
    [zeros(1, 1000, 5, 3), {}, "badShape", /layout "nchw", but is \[1, 1000, 5, 3\]/],
    [zeros(2, 3, 4, 4), {}, "badShape", /one picture/],
    [zeros(12), {}, "badShape", /\[12\]/],
    [{ ...zeros(3, 2, 2), shape: [3, 2, 3] }, {}, "badShape", /12 elements/],
    [zeros(3, 2, 2), { channels: "gray" }, "badInput", /"rgb", "bgr"/],
    [zeros(2, 2), { colors: ["red"] }, "badInput", /"red"/],
    [{ shape: [1, 1], data: [2] }, { colors: [[0, 0, 0]] }, "badLabel", /colors, but is 2/],
  ];
  for (const [tensor, options, code, message] of cases)
    assert.throws(() => tensorToImageData(tensor, options), {
      name: "FourlaneError",
      code,
      message,
    });
});
