// Tensor.fromImage, toImageData and toDataURL, against onnxruntime-web and its documentation.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { imageToTensor } from "fourlane/image";
import { openWorkbench } from "../../../scripts/lib/browser.mjs";
import { folder, largestDifference, pillow } from "../pillow.mjs";

const files = Object.keys(pillow.files).map((name) => [`/${name}`, join(folder, name)]);
const page = await openWorkbench({}, Object.fromEntries(files));
after(() => page.close());

const inLibrary =
  (library) =>
  (name, ...given) =>
    page.call("/tests/image/browser/tensor_page.mjs", name, library, ...given);
const [ours, theirs] = ["fourlane", "onnxruntime-web"].map(inLibrary);

async function assertSame(...call) {
  const expected = await theirs(...call);
  assert.ok(expected.data, expected.message);
  assert.deepEqual(await ours(...call), expected);
}

const norm = { mean: [58, 57, 56], bias: [-123, -116, -103] };
const kinds = ["url", "imageData", "bitmap", "loadedImage"];

test("fromImage gives what onnxruntime-web gives", async () => {
  for (const kind of kinds) {
    const formats = kind === "loadedImage" ? [] : ["RGB", "RGBA", "BGR", "RBG"];
    const ways = [
      {},
      { norm },
      { norm: { mean: 2, bias: 1 } },
      ...formats.map((tensorFormat) => ({ tensorFormat, norm })),
    ];
    for (const options of ways) await assertSame("fromImage", kind, "/plain.png", options);
    for (const url of ["/turned.jpg", "/profile.png"]) await assertSame("fromImage", kind, url, {});
  }
});

test("fromImage takes an ImageData as it is at the call", () => assertSame("fromReusedImageData"));

test("fromImage heeds the documented options that onnxruntime-web refuses or ignores", async () => {
  const options = { tensorFormat: "BGR", tensorLayout: "NHWC", dataType: "uint8" };
  const smooth = pillow.files["smooth.png"];
  const same = { channels: "bgr", layout: "nhwc", type: "uint8" };
  const { data } = await imageToTensor(smooth, same);
  const small = await imageToTensor(smooth, { ...same, size: [20, 30] });
  for (const kind of kinds) {
    const from = (more) => ours("fromImage", kind, "/smooth.png", { ...options, ...more });
    assert.deepEqual(await from(), { type: "uint8", dims: [1, 61, 97, 3], data });
    const resized = await from({ resizedWidth: 30, resizedHeight: 20 });
    assert.deepEqual(resized.dims, small.shape);
    // The browser has a filter of its own.
    assert.ok(largestDifference(resized.data, small.data) <= 8, kind);
    assert.deepEqual((await from({ resizedHeight: 5 })).dims, [1, 5, 97, 3]);
  }
  const biased = await ours("fromImage", "bitmap", "/plain.png", { norm: { bias: 255 } });
  assert.equal(biased.data[0], Math.fround(pillow.noise.data[0] / 255 + 1));
  assert.deepEqual((await ours("fromImage", "loadingImage", "/plain.png")).dims, [1, 4, 10, 10]);
  assert.deepEqual((await ours("fromImage", "lazyImage", "/plain.png")).dims, [1, 4, 61, 97]);
});

const tensorWith = (...dims) => ({
  dims,
  data: Float32Array.from(
    { length: dims.reduce((a, b) => a * b) },
    (_, i) => Math.sin(i) * 0.6 + 0.5,
  ),
});

test("toImageData and toDataURL give what onnxruntime-web gives", async () => {
  const scaled = { mean: [100, 150, 200], bias: [-0.5, 0, 0.1] };
  for (const method of ["toImageData", "toDataURL"]) {
    await assertSame("toImage", method, tensorWith(2, 3, 4, 5));
    await assertSame("toImage", method, tensorWith(1, 4, 4, 5));
    await assertSame("toImage", method, tensorWith(1, 3, 4, 5), { format: "RGB", norm: scaled });
  }
  await assertSame("toImage", "toImageData", tensorWith(1, 4, 4, 5), {
    format: "RGBA",
    norm: scaled,
  });
  await assertSame("toImage", "toDataURL", tensorWith(1, 3, 4, 5), { format: "RBG" });
});

test("toImageData and toDataURL heed BGR, NHWC and alpha, and show one channel as gray", async () => {
  const cases = [
    [[1, 3, 1, 1], [1, 0.2, 0], { format: "BGR" }, [0, 51, 255, 255]],
    [
      [1, 1, 2, 3],
      [1, 1, 0, 0, 0, 1],
      { tensorLayout: "NHWC" },
      [255, 255, 0, 255, 0, 0, 255, 255],
    ],
    [[1, 4, 1, 1], [1, 0, 0, 0.2], { format: "RGBA" }, [255, 0, 0, 51]],
    [[1, 1, 1, 1], [0.2], {}, [51, 51, 51, 255]],
  ];
  for (const method of ["toImageData", "toDataURL"]) {
    for (const [dims, elements, options, expected] of cases) {
      const tensor = { dims, data: Float32Array.from(elements) };
      assert.deepEqual([...(await ours("toImage", method, tensor, options)).data], expected);
    }
  }
});

test("a failure is a FourlaneError that names its cause", async () => {
  const cases = [
    [["fromImage", "url", "/missing"], "badInput", /decoded/],
    [["fromImage", "emptyImage", "", { resizedWidth: 4, resizedHeight: 4 }], "badInput", /decoded/],
    [["fromImage", "panorama", ""], "badInput", /too large/],
    [["fromImage", "closedBitmap", "/plain.png"], "badInput", /image/],
    [["fromImage", "url", "/plain.png", { tensorFormat: "rgb" }], "badInput", /format.*"rgb"/],
    [["fromImage", "url", "/plain.png", { dataType: "int8" }], "badInput", /dataType/],
    [["toImage", "toImageData", tensorWith(3, 4, 5)], "badShape", /\[3, 4, 5\]/],
    [["toImage", "toDataURL", tensorWith(1, 3, 4, 5), { format: "RGBA" }], "badShape", /format/],
  ];
  for (const [call, code, reason] of cases) {
    const error = await ours(...call);
    assert.deepEqual([error.name, error.code], ["FourlaneError", code]);
    assert.match(error.message, reason);
  }
});
