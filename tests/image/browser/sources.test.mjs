import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { imageToTensor } from "fourlane/image";
import { openWorkbench } from "../../../scripts/lib/browser.mjs";
import { startSite } from "../../support/site.mjs";
import { asBytes, folder, largestDifference, pillow } from "../pillow.mjs";

const files = Object.keys(pillow.files).map((name) => [`/${name}`, join(folder, name)]);
const page = await openWorkbench({}, Object.fromEntries(files));
after(() => page.close());

const inPage = (...given) => page.call("/tests/image/browser/sources_page.mjs", ...given);

test("every kind of picture gives the tensor that its pixels give in Node", async () => {
  const options = { size: [20, 24], fit: "cover", resample: "bicubic", mean: 0.4, std: 0.2 };
  const expected = await imageToTensor(pillow.noise, options);
  const kinds =
    "blob file loadingImage lazyImage loadedImage bitmap canvas offscreenCanvas imageData videoFrame video";
  for (const kind of kinds.split(" "))
    assert.deepEqual(await inPage("convert", kind, "/plain.png", options), expected, kind);
  assert.deepEqual(await inPage("convertInWorker", "/plain.png", options), expected);
});

test("a file is read as Pillow reads it: upright, and without its colour profile", async () => {
  for (const [name, { width, height, data }] of Object.entries(pillow.files)) {
    for (const kind of ["blob", "loadedImage"]) {
      const x = await inPage("convert", kind, `/${name}`, asBytes);
      assert.deepEqual(x.imageSize, { width, height });
      // Two decoders of JPEG may round differently.
      const allowed = name.endsWith(".jpg") ? 2 : 0;
      assert.ok(largestDifference(x.data, data) <= allowed, `${name} as ${kind}`);
    }
  }
});

test("a stroke on a transparent canvas stands on the background", async () => {
  const { data } = await inPage("convert", "sketch", "", { ...asBytes, background: 255 });
  assert.deepEqual([...data], [0, 0, 0, 255, 255, 255]);
});

test("a picture that cannot be read is a FourlaneError that says why", async (t) => {
  const headers = {
    "access-control-allow-origin": "*",
    "cross-origin-resource-policy": "cross-origin",
  };
  const png = readFileSync(join(folder, "plain.png"));
  const site = await startSite(t, {
    "/photo": (response) => response.writeHead(200, headers).end(png),
    "/cut": (response) => response.writeHead(200, headers).end(png.subarray(0, png.length / 2)),
  });
  const foreign = `${site.url}/photo`;
  const cases = [
    ["file", "/README.md", /"photo\.heic".*decoded/],
    ["blob", "/missing", /a Blob/],
    ["blob", `${site.url}/cut`, /a Blob.*decoded/],
    ["loadingImage", "/missing", /decoded/],
    ["loadedImage", "/missing", /HTMLImageElement/],
    ["loadedImage", foreign, /another origin.*crossOrigin/],
    ["taintedCanvas", foreign, /another origin/],
    ["url", "/plain.png", /"\/plain\.png".*Blob or/],
    ["nothing", "", /undefined.*Blob or/],
    ["panorama", "", /too large/],
    ["emptyVideo", "", /no frame/],
    ["emptyImage", "", /HTMLImageElement/],
    ["emptyCanvas", "", /OffscreenCanvas/],
    ["closedBitmap", "/plain.png", /ImageBitmap/],
  ];
  for (const [kind, url, reason] of cases) {
    const { name, code, message } = await inPage("convert", kind, url);
    assert.deepEqual([name, code], ["FourlaneError", "badInput"], `${kind} of ${url}`);
    assert.match(message, reason);
  }
  assert.deepEqual((await inPage("convert", "corsImage", foreign)).shape, [1, 3, 61, 97]);
});

test("a canvas takes what tensorToImageData gives", async () => {
  const tensor = { shape: [3, 1, 1], data: [1, 0.2, 0] };
  assert.deepEqual(await inPage("paint", tensor), [255, 51, 0, 255]);
});
