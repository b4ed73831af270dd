// Files that are too large to be read in one piece.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, renameSync, rmSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { inspect, load } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { error, startEngine, testedBuild } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { collectGarbage } from "../support/garbage.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { startSite } from "../support/site.mjs";
import { versionedModel } from "../support/versioned_model.mjs";

/** A download of this many floats goes to a temporary file. */
const count = 5e6;
const counting = new Float32Array(count).map((_, i) => i);
const weights = Buffer.from(counting.buffer);
const graph = versionedModel(1, count);
const constants = { y: { type: "float32", shape: [count], data: counting } };
const whole = writeOnnx({ outputs: { y: ["float32"] }, constants, nodes: [] });
const files = { "whole.onnx": whole, "m.onnx": graph, "w.bin": weights };

async function assertCounts(loading) {
  const model = await loading;
  const iterations = { type: "int64", dims: [], data: BigInt64Array.of(1n) };
  const { y } = await model.run(model.inputs.length > 0 ? { iterations } : {});
  const last = y.data.subarray(-count);
  assert.ok(weights.equals(new Uint8Array(last.buffer, last.byteOffset, last.byteLength)));
  model.dispose();
}

const open = (source, options) => load(source, { ...testedBuild, ...options });
const openInWorker = (source) => loadInWorker(source, testedBuild);
const openFiles = () => readdirSync("/dev/fd").length;

function setTemporaryFolder(t, folder) {
  const { TMPDIR } = process.env;
  t.after(() => (TMPDIR ? Object.assign(process.env, { TMPDIR }) : delete process.env.TMPDIR));
  process.env.TMPDIR = folder;
}

// This comes first, since `load` skips the lite engine once the full one has been fetched.
test("a model that moves to the full engine is read again, and holds nothing of its file", async (t) => {
  const nodes = [{ op: "Det", inputs: ["x"], outputs: ["z"] }];
  const outputs = { y: ["float32"], z: ["float32"] };
  const x = { type: "float32", shape: [1, 1], data: Float32Array.of(1) };
  const bytes = writeOnnx({ outputs, constants: { ...constants, x }, nodes });
  const folder = temporaryFolder(t, { "m.onnx": bytes });
  await assert.rejects(open(bytes, { engine: "lite" }), error("unsupported"));
  await assertCounts(open(join(folder, "m.onnx")));
  setTemporaryFolder(t, join(folder, "missing"));
  const chunks = [];
  const stream = new ReadableStream({
    start(controller) {
      const chunk = Uint8Array.from(bytes);
      chunks.push(new WeakRef(chunk.buffer));
      controller.enqueue(chunk);
      controller.close();
    },
  });
  const model = await open(new Response(stream));
  await collectGarbage();
  assert.equal(chunks[0].deref(), undefined);
  await assertCounts(model);
});

test("every source gives the same weights, and a download leaves no file", async (t) => {
  const folder = temporaryFolder(t, files);
  const packed = gzipSync(whole, { level: 0 });
  const { url } = await startSite(t, {
    "/m.onnx": graph,
    "/w.bin": weights,
    "/gzip": (response) => response.setHeader("content-encoding", "gzip").end(packed),
  });
  setTemporaryFolder(t, folder);
  const paths = [join(folder, "whole.onnx"), join(folder, "m.onnx")];
  for (const loader of [open, openInWorker]) {
    const others = [`${url}/m.onnx`, `${url}/gzip`, new Blob([whole]), new Response(whole)];
    for (const source of [...paths, ...others]) await assertCounts(loader(source));
  }
  assert.deepEqual(readdirSync(folder).sort(), Object.keys(files).sort());
});

test("without a temporary folder, chunks of any length stay in memory", async (t) => {
  setTemporaryFolder(t, join(temporaryFolder(t), "missing"));
  const ends = [0, 1, 1, 7, 20_000, 20_001, 17e6, whole.length - 1, whole.length];
  const chunks = ends.slice(1).map((end, i) => whole.subarray(ends[i], end));
  await assertCounts(open(new Response(ReadableStream.from(chunks))));
});

test("a pipe is read to its end", async (t) => {
  const path = join(temporaryFolder(t), "pipe");
  execFileSync("mkfifo", [path]);
  await Promise.all([assertCounts(open(path)), writeFile(path, whole)]);
});

test("a file may be deleted or replaced during the load", async (t) => {
  const folder = temporaryFolder(t, { deleted: whole, replaced: whole, other: graph });
  const [deleted, replaced, other] = ["deleted", "replaced", "other"].map((f) => join(folder, f));
  await assertCounts(open(deleted, { onProgress: () => rmSync(deleted) }));
  await assertCounts(open(replaced, { onProgress: () => renameSync(other, replaced) }));
});

test("a file that is written to during the load is an error, which costs no memory", async (t) => {
  const engine = await startEngine();
  t.after(() => engine.dispose());
  const folder = temporaryFolder(t, files);
  await assertCounts(engine.load(join(folder, "m.onnx")));
  const { heapBytes } = engine.info;
  const rewrite = (path) => writeFileSync(path, "other", { flag: "r+" });
  for (const change of [rewrite, (path) => truncateSync(path, 1e5)]) {
    for (const [own, changed, size] of [
      ["whole.onnx", "whole.onnx", whole.length],
      ["m.onnx", "w.bin", graph.length + weights.length],
    ]) {
      const path = join(folder, changed);
      const onProgress = ({ loaded }) => loaded === size && change(path);
      const expected = error("fetchFailed", RegExp(`${changed}": it changed while it was read`));
      for (const read of [engine.load.bind(engine), inspect]) {
        writeFileSync(path, files[changed]);
        utimesSync(path, 0, 0);
        const reading = read(join(folder, own), { simd: testedBuild.simd, onProgress });
        // An inspection reports the fault of a file of weights in its result.
        await assert.rejects(
          reading.then((result) => Promise.reject(result.error)),
          expected,
        );
      }
    }
  }
  assert.equal(engine.info.heapBytes, heapBytes);
});

test("no file stays open, however the load ends", async (t) => {
  const folder = temporaryFolder(t, { ...files, "short.onnx": whole.subarray(0, -1) });
  const path = join(folder, "m.onnx");
  await assertCounts(open(path));
  const before = openFiles();
  await assertCounts(open(path));
  await assertCounts(open(new Response(whole)));
  await inspect(path, { simd: testedBuild.simd });
  await assert.rejects(open(join(folder, "short.onnx")), error("badModel", /cut short/));
  for (const source of [() => path, () => new Response(whole)]) {
    const late =
      (act) =>
      ({ loaded }) =>
        loaded > 17e6 && act();
    const controller = new AbortController();
    const aborting = { signal: controller.signal, onProgress: late(() => controller.abort()) };
    await assert.rejects(open(source(), aborting), error("aborted"));
    await assert.rejects(open(source(), { onProgress: late(() => assert.fail("mine")) }), /mine/);
  }
  await assert.rejects(inspect(join(folder, "whole.onnx"), { wasm: graph }), error("initFailed"));
  assert.equal(openFiles(), before);
});
