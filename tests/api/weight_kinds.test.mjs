// A file that comes in the place of a model's weights.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { inspect } from "fourlane";
import { error, startEngine } from "../support/engine.mjs";
import { externalTable } from "../support/external_model.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { loaders } from "../support/loaders.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { startSite } from "../support/site.mjs";

const engine = await startEngine();

/** Its outputs are tensors of floats, each given as `[file, offset, count]`. */
function modelWith(...tensors) {
  const outputs = Object.fromEntries(tensors.map((_, i) => [`w${i}`, ["float32"]]));
  const tables = tensors.map(([file, offset, count], i) =>
    Buffer.from(externalTable(`w${i}`, [count], file, offset)),
  );
  return Buffer.concat([writeOnnx({ outputs, nodes: [] }), ...tables]);
}

const page = "<!doctype html><html><title>Café</title><body>Nothing here</body></html>";
const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 8\n`;
const latin1 = (text) => Buffer.from(text, "latin1");

function loadWith(file, offset, count) {
  const externalData = { w: Buffer.from(file) };
  return engine.loadSync(modelWith(["w", offset, count]), { externalData });
}

for (const [name, load] of Object.entries(loaders)) {
  test(`${name} refuses a page in the place of weights, wherever it comes from`, async (t) => {
    const files = { "m.onnx": modelWith(["w", 0, 2]), w: page };
    const site = await startSite(t, { "/m.onnx": files["m.onnx"], "/w": page });
    const given = (data) => [files["m.onnx"], { externalData: [{ path: "w", data }] }];
    for (const args of [
      [`${site.url}/m.onnx`],
      [join(temporaryFolder(t, files), "m.onnx")],
      given(`${site.url}/w`),
      given(new Blob([page])),
    ]) {
      await assert.rejects(load(...args), error("badModel", /"w".*HTML page/));
    }
  });
}

test("inspect and the graph builder refuse it too", async () => {
  const args = [modelWith(["w", 0, 2]), { externalData: { w: Buffer.from(pointer) } }];
  const refusal = error("badModel", /"w".*Git LFS.*git lfs pull/);
  refusal((await inspect(...args)).error);
  assert.throws(() => engine.graph(...args), refusal);
});

test("what came is named, whether it is longer than the weights or shorter", () => {
  for (const [file, kind] of [
    [page, /HTML page/],
    [latin1(page), /HTML page/],
    ...["<HTML>", "<!-- -->", "<Head>", "<body>"].map((tag) => [
      latin1(`${tag}Café!`),
      /HTML page/,
    ]),
    [`\ufeff\r\n${page}`, /HTML page/],
    [Buffer.from(`\ufeff${page}`, "utf16le"), /HTML page/],
    [`<div id="app">${"é".repeat(20_000)}</div>`, /HTML page/],
    ['<?xml version="1.0"?><Error><Code>NoSuchKey</Code></Error>', /XML/],
    ['{"error": "找不到"}', /JSON/],
    [pointer, /Git LFS/],
    ["Entry not found", /text that starts with "Entry not found"/],
    ["Cannot GET /w?token=secret", /"Cannot GET \/w"$/],
    [gzipSync(Float32Array.of(1, 2)), /gzip.*Unpack/],
    [latin1("PK\x03\x04\x14\0\0\0\x08\0"), /zip archive/],
    [latin1("\x93NUMPY\x01\0v\0"), /NumPy array/],
  ]) {
    for (const count of [2, 100_000])
      assert.throws(() => loadWith(file, 0, count), error("badModel", kind));
  }
});

test("a page or a pointer is refused at an offset, and at just the size of the weights", () => {
  for (const file of [latin1(page.padEnd(200)), pointer.padEnd(200)]) {
    assert.throws(() => loadWith(file, 64, 2), error("badModel", /HTML|LFS/));
    assert.throws(() => loadWith(file, 0, 50), error("badModel", /HTML|LFS/));
  }
});

test("weights that only resemble another kind of file load", () => {
  const assertLoads = (file, offset, count) => {
    const { data } = loadWith(file, offset, count).run({}).w0;
    assert.deepEqual(Buffer.from(data.buffer), file.subarray(offset, offset + 4 * count));
  };
  // The float 0.7 is the text "333?".
  for (const text of ["333?333?", "<<<<<<<<", '{"a": 1}', "        ", "\x1f\x8b\x08\x3f1234"])
    assertLoads(latin1(text), 0, 2);
  // These files go on after the weights.
  for (const text of ["<\x80\x81\x7e{\x82\x7f\x80\x85", "\x80\x02\x80\x3f\0\0\0\0\0"])
    assertLoads(latin1(text), 0, 2);
  assertLoads(Buffer.alloc(100_000, "333?"), 0, 2);
  const safetensors = latin1(`\x10\0\0\0\0\0\0\0${"{}".padEnd(16)}\0\0\x80\x3f\0\0\0\x40`);
  assertLoads(safetensors, 24, 1);
});

test("the size of a file is held against all the tensors in it", () => {
  const text = Buffer.from("333?333?333?");
  const model = modelWith(["a", 8, 1], ["b", 0, 3], ["a", 0, 2]);
  const { w0 } = engine.loadSync(model, { externalData: { a: text, b: text } }).run({});
  assert.deepEqual(w0.data, Float32Array.of(0.7));
});
