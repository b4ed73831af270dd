import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { FourlaneError, load } from "fourlane";
import { imageToTensor, pointsToImage } from "fourlane/image";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { asBytes, largestDifference, pillow } from "./pillow.mjs";

const { noise } = pillow;
const picture = (width, height, ...bytes) => ({ width, height, data: Uint8Array.from(bytes) });
const bytesOf = async (source, options) => [
  ...(await imageToTensor(source, { ...asBytes, ...options })).data,
];

/** The RGB pixels of a rectangle of a tensor. */
function cut({ shape, data }, left, top, width, height) {
  const rowAt = (y) => [...data.subarray(3 * (y * shape[2] + left)).subarray(0, 3 * width)];
  return Array.from({ length: height }, (_, y) => rowAt(top + y)).flat();
}

test("every filter gives Pillow's bytes, at every size", async () => {
  for (const { options, width, height, data } of pillow.resizes) {
    const x = await imageToTensor(noise, { ...asBytes, ...options });
    assert.deepEqual(x.shape, [1, height, width, 3]);
    assert.equal(largestDifference(x.data, data), 0, JSON.stringify(options));
  }
});

test("by default a tensor is RGB from 0 to 1, by planes, at the picture's size", async () => {
  const { type, shape, data } = await imageToTensor(picture(2, 1, 255, 0, 51, 0, 102, 255));
  assert.deepEqual([type, shape], ["float32", [1, 3, 1, 2]]);
  assert.deepEqual(data, Float32Array.of(1, 0, 0, 0.4, 0.2, 1));
});

test("size has the height first", async () => {
  for (const size of [[5, 9], { width: 9, height: 5 }])
    assert.deepEqual((await imageToTensor(noise, { size })).shape, [1, 3, 5, 9]);
});

test("mean and std follow the scale, in the tensor's order of channels", async () => {
  const options = { channels: "bgr", scale: 1, mean: [10, 0, 2], std: Float32Array.of(2, 4, 8) };
  const { data } = await imageToTensor(picture(1, 1, 10, 20, 30), options);
  assert.deepEqual([...data], [10, 5, 1]);
  const centred = await imageToTensor(picture(1, 1, 0, 255, 0), { mean: 0.5, std: 0.5 });
  assert.deepEqual([...centred.data], [-1, 1, -1]);
});

test("gray is Pillow's luma, and gray pixels fill three channels", async () => {
  assert.ok(largestDifference(await bytesOf(noise, { channels: "gray" }), pillow.gray.data) <= 1);
  assert.deepEqual(await bytesOf(pillow.gray, { channels: "gray" }), [...pillow.gray.data]);
  assert.deepEqual(await bytesOf(picture(2, 1, 7, 9)), [7, 7, 7, 9, 9, 9]);
});

test("the background shows through transparent pixels, unless the tensor has alpha", async () => {
  const glass = picture(2, 1, 200, 100, 50, 0, 200, 100, 50, 51);
  assert.deepEqual(await bytesOf(glass), [0, 0, 0, 40, 20, 10]);
  assert.deepEqual(await bytesOf(glass, { background: [255, 0, 5] }), [255, 0, 5, 244, 20, 14]);
  assert.deepEqual(await bytesOf(glass, { channels: "rgba" }), [200, 100, 50, 0, 200, 100, 50, 51]);
});

test("cover and shortestSide resize all of the picture, and then crop its centre", async () => {
  const whole = await imageToTensor(noise, { ...asBytes, shortestSide: 30 });
  assert.deepEqual(whole.shape, [1, 30, 47, 3]);
  assert.deepEqual([...whole.data], await bytesOf(noise, { size: [30, 47] }));
  assert.deepEqual(await bytesOf(noise, { size: 30, fit: "cover" }), cut(whole, 8, 0, 30, 30));
  assert.deepEqual(
    await bytesOf(noise, { size: [10, 48], fit: "cover" }),
    cut(await imageToTensor(noise, { ...asBytes, size: [30, 48] }), 0, 10, 48, 10),
  );
  assert.deepEqual(await bytesOf(noise, { size: 24, shortestSide: 30 }), cut(whole, 11, 3, 24, 24));
});

test("a letterbox centres all of the picture on the background", async () => {
  const options = { size: 32, fit: "letterbox", background: 114, resample: "bicubic" };
  const x = await imageToTensor(noise, { ...asBytes, ...options });
  const inner = await bytesOf(noise, { size: [20, 32], resample: "bicubic" });
  assert.deepEqual(cut(x, 0, 6, 32, 20), inner);
  assert.deepEqual([...new Set([...cut(x, 0, 0, 32, 6), ...cut(x, 0, 26, 32, 6)])], [114]);
  const sliver = picture(1, 100, ...Array(100).fill(9));
  const row = { size: [1, 4], fit: "letterbox", channels: "gray", background: 1 };
  assert.deepEqual(await bytesOf(sliver, row), [1, 9, 1, 1]);
});

test("a box that is found in the tensor maps back to where it is in the picture", async () => {
  const [width, height, box] = [400, 200, [160, 60, 240, 120]];
  const isInside = (x, y) => x >= box[0] && x < box[2] && y >= box[1] && y < box[3];
  const data = new Uint8Array(width * height).map((_, i) => isInside(i % width, i / width) && 255);
  const ways = [{}, { fit: "cover" }, { fit: "letterbox" }, { shortestSide: 120 }];
  for (const way of ways) {
    const options = { size: [80, 100], channels: "gray", ...way };
    const x = structuredClone(await imageToTensor({ data, width, height }, options));
    const [first, last] = [x.data.findIndex((v) => v > 0.5), x.data.findLastIndex((v) => v > 0.5)];
    const found = [first % 100, Math.floor(first / 100), (last % 100) + 1, Math.ceil(last / 100)];
    assert.ok(largestDifference(pointsToImage(x, found), box) < 1e-9, JSON.stringify(way));
    const { region } = x;
    const corners = [region.x, region.y, region.x + region.width, region.y + region.height];
    assert.deepEqual(pointsToImage(x, Float32Array.of(0, 0, 100, 80)), corners);
    assert.deepEqual(x.imageSize, { width, height });
  }
});

test("raw pixels may lie anywhere in a buffer, which is free again at once", async () => {
  const data = Buffer.from([0, 1, 2, 3, 255]).subarray(1);
  const pending = bytesOf({ data, width: 1, height: 1 });
  data.fill(0);
  assert.deepEqual(await pending, [1, 2, 3]);
});

test("a model takes the tensor as it is", async () => {
  const nodes = [{ op: "Neg", inputs: ["x"], outputs: ["y"] }];
  const model = await load(
    writeOnnx({ inputs: { x: ["float32"] }, outputs: { y: ["float32"] }, nodes }),
    { threads: 1 },
  );
  const { y } = model.run({ x: await imageToTensor(picture(1, 1, 1, 2, 3), { scale: 1 }) });
  assert.deepEqual(y, { type: "float32", shape: [1, 3, 1, 1], data: Float32Array.of(-1, -2, -3) });
});

test("bad input is a FourlaneError that names it", async () => {
  const cases = [
    [null, {}, "badInput", /the picture must be.*null/],
    ["cat.jpg", {}, "badInput", /the picture must be.*"cat.jpg"/],
    [new Uint8Array(4), {}, "badInput", /a Uint8Array/],
    [new Blob(["x"]), {}, "badInput", /data, width, height.*a Blob/],
    [{ ...noise, data: new Float32Array(3) }, {}, "badType", /a Float32Array/],
    [{ ...noise, width: 0 }, {}, "badShape", /\[width, height\].*\[0, 61\]/],
    [picture(2, 2, 1, 2, 3, 4, 5), {}, "badShape", /1, 3 or 4 times 4, but is 5/],
    [noise, 224, "badInput", /the options/],
    [noise, { size: 0 }, "badInput", /size/],
    [noise, { size: [3, 224, 224] }, "badInput", /size.*\[3, 224, 224\]/],
    [noise, { size: ["height", 224] }, "badInput", /size.*"height"/],
    [noise, { size: 2 ** 30 }, "outOfMemory", /length|alloc/i],
    [noise, { fit: "contain" }, "badInput", /"letterbox", but is "contain"/],
    [noise, { shortestSide: 1.5 }, "badInput", /shortestSide/],
    [noise, { shortestSide: 9, fit: "letterbox" }, "badInput", /with shortestSide/],
    [noise, { layout: "NCHW" }, "badInput", /layout/],
    [noise, { mean: [1, 2] }, "badInput", /mean.*list of 3/],
    [noise, { mean: NaN }, "badInput", /mean/],
    [noise, { std: [1, 0, 1] }, "badInput", /std.*above 0/],
    [noise, { background: "white" }, "badInput", /background/],
    [noise, { type: "uint8", mean: 0.5 }, "badInput", /mean.*"float32"/],
  ];
  for (const [source, options, code, message] of cases) {
    await assert.rejects(imageToTensor(source, options), { code, message });
    await assert.rejects(imageToTensor(source, options), FourlaneError);
  }
  const x = await imageToTensor(noise);
  for (const given of [
    [{}, [1, 2]],
    [x, [1]],
    [x],
    [
      x,
      [
        [1, 2],
        [3, 4],
      ],
    ],
  ])
    assert.throws(() => pointsToImage(...given), { code: "badInput" });
});

test("an unknown option is warned of once", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  for (let i = 0; i < 2; i++) await imageToTensor(noise, { stdev: 2 });
  assert.match(warn.mock.calls.map((call) => call.arguments).join("\n"), /^.*"stdev".*$/);
});

test("the script imports no other", () => {
  assert.doesNotMatch(
    readFileSync(new URL(import.meta.resolve("fourlane/image")), "utf8"),
    /\bimport\b/,
  );
});
