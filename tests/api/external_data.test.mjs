import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { InferenceSession, load } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { error, startEngine } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";

const field = (number, ...parts) => {
  const body = parts.flatMap((part) => (typeof part === "string" ? [...Buffer.from(part)] : part));
  const length = body.length < 128 ? [body.length] : [body.length | 128, body.length >> 7];
  return [number * 8 + 2, ...length, ...body];
};

/** A model whose outputs, a and b, are two int8 each at offset 1 of these files. */
function modelWith(...files) {
  const entry = (key, value) => field(13, field(1, key), field(2, value));
  const parts = files.flatMap((file, i) => [
    field(
      5,
      [8, 2, 16, 3, 112, 1],
      field(8, "ab"[i]),
      entry("location", file),
      entry("offset", "1"),
    ),
    field(12, field(1, "ab"[i])),
  ]);
  return Uint8Array.from(field(7, ...parts));
}

const [first, second] = ["./größe #1?.bin", "deep/%2e%2e"];
const model = modelWith(first, second);
const files = { "größe #1?.bin": Uint8Array.of(0, 1, 2), [second]: Uint8Array.of(0, 3, 4) };

const assertRight = ({ a, b }) => assert.deepEqual([...a.data, ...b.data], [1, 2, 3, 4]);
const assertWorks = (loaded) => assertRight(loaded.run({}));

const folder = mkdtempSync(join(tmpdir(), "fourlane weights "));
mkdirSync(join(folder, "deep"));
const served = { ...files, "model.onnx": model, "lost.onnx": modelWith("lost.bin") };
for (const [name, bytes] of Object.entries(served)) writeFileSync(join(folder, name), bytes);
after(() => rmSync(folder, { recursive: true }));

const server = createServer((request, response) => {
  const path = decodeURIComponent(request.url.split("?")[0]);
  const bytes = served[path === "/" ? "model.onnx" : path.replace(/^\/(models\/)?/, "")];
  response.writeHead(bytes ? 200 : 404).end(bytes || undefined);
});
await once(server.listen(0, "127.0.0.1"), "listening");
server.unref();
const site = `http://127.0.0.1:${server.address().port}/models`;
const engine = await startEngine();

test("weights are found beside a path, a URL and a response", async () => {
  const path = join(folder, "model.onnx");
  for (const source of [
    path,
    pathToFileURL(path),
    `${site}/model.onnx?from=a/b`,
    await fetch(`${site}/model.onnx`),
  ]) {
    assertWorks(await engine.load(source));
  }
  assertWorks(await load(path));
});

test("weights can be given in each form, and then come before those beside the model", async () => {
  const entries = Object.entries(files);
  const list = entries.map(([path, data]) => ({ path: `./${path}`, data }));
  for (const externalData of [files, new Map(entries), list]) {
    assertWorks(await engine.load(model, { externalData }));
    assertWorks(engine.loadSync(model, { externalData }));
  }
  const externalData = { [second]: new Blob([Uint8Array.of(0, 8, 9)]) };
  const { a, b } = (await engine.load(`${site}/model.onnx`, { externalData })).run({});
  assert.deepEqual([...a.data, ...b.data], [1, 2, 8, 9]);
});

test("a session and a worker find weights, and take them", async () => {
  const externalData = Object.entries(files).map(([path, data]) => ({ path, data }));
  for (const open of [InferenceSession.create, loadInWorker]) {
    for (const args of [
      [join(folder, "model.onnx")],
      [await fetch(`${site}/model.onnx`)],
      [model, { externalData }],
    ]) {
      assertRight(await (await open(...args)).run({}));
    }
  }
  const named = { externalData: Object.keys(files) };
  assertRight(await (await InferenceSession.create(join(folder, "model.onnx"), named)).run({}));
});

test("progress counts all files", async () => {
  const calls = [];
  await engine.load(`${site}/model.onnx`, { onProgress: (progress) => calls.push(progress) });
  const counts = calls.map(({ loaded }) => loaded);
  assert.deepEqual(
    counts,
    counts.toSorted((a, b) => a - b),
  );
  assert.deepEqual(calls.at(-1), { loaded: model.length + 6, total: model.length + 6 });
});

test("a file that is missing, short or outside the folder is named", async () => {
  await assert.rejects(
    engine.load(`${site}/lost.onnx`),
    error("fetchFailed", /weights in the file "lost.bin".*404/),
  );
  await assert.rejects(engine.load(join(folder, "lost.onnx")), error("fetchFailed", /lost.bin/));
  await assert.rejects(engine.load(model), error("badModel", /größe.*externalData/));
  assert.throws(() => engine.loadSync(model), error("badModel", /größe/));
  await assert.rejects(
    engine.load(modelWith("w"), { externalData: { w: new Uint8Array(2) } }),
    error("badModel", /"w".*cut short/),
  );
  await assert.rejects(engine.load(modelWith("../w")), error("badModel", /model's folder/));
  await assert.rejects(
    engine.load(model, { externalData: "w.bin" }),
    error("badInput", /externalData/),
  );
  await assert.rejects(
    engine.load(modelWith("w"), { externalData: { w: 5 } }),
    error("badModel", /externalData "w"/),
  );
});

test("no name leads out of the model's folder", async () => {
  for (const name of ["/w", "a/../../w", "..\\w", "C:w", "file:///w", "//127.0.0.1/w", "w\0", ""])
    await assert.rejects(engine.load(modelWith(name)), error("badModel", /model's folder/));
});

test("beside a URL without a path, a name does not become the host", async (t) => {
  const { origin } = new URL(site);
  const { fetch } = globalThis;
  const asked = t.mock.method(globalThis, "fetch", (url, options) => {
    assert.equal(new URL(url).origin, origin);
    return fetch(url, options);
  });
  assertWorks(await engine.load(origin));
  assert.equal(asked.mock.callCount(), 3);
});

test("a link may lead to where the model's own does, and nowhere else outside", async (t) => {
  const blobs = temporaryFolder(t, { model: modelWith("a", "b"), 1: files[second] });
  const snapshot = temporaryFolder(t, { "plain.onnx": modelWith("b"), a: Uint8Array.of(0, 1, 2) });
  symlinkSync(join(blobs, "model"), join(snapshot, "model.onnx"));
  symlinkSync(join(blobs, "1"), join(snapshot, "b"));
  symlinkSync(blobs, join(snapshot, "deep"));
  writeFileSync(join(snapshot, "deep.onnx"), modelWith("deep/1"));
  assertWorks(await engine.load(join(snapshot, "model.onnx")));
  for (const path of ["plain.onnx", "deep.onnx"].map((name) => join(snapshot, name))) {
    for (const source of [path, pathToFileURL(path)])
      await assert.rejects(engine.load(source), error("badModel", /link out of it/));
  }
  const trusted = { externalData: { b: join(snapshot, "b") } };
  assert.deepEqual((await engine.load(join(snapshot, "plain.onnx"), trusted)).run({}).a.data[0], 3);
});
