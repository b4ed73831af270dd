// What an aborted run in a worker leaves behind.
import assert from "node:assert/strict";
import { rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { load } from "fourlane/worker";
import { error, testedBuild } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { collectGarbage } from "../support/garbage.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { startSite } from "../support/site.mjs";
import { versionedModel, versionedWeights, versionsOf } from "../support/versioned_model.mjs";

const forever = { iterations: 2n ** 62n };

async function open(t, source, options) {
  const model = await load(source, { ...testedBuild, maxLoopIterations: Infinity, ...options });
  t.after(() => model.dispose());
  return model;
}

/** Aborts a run that has begun, so that the next call needs a new worker. */
async function endWorkerOf(model) {
  const controller = new AbortController();
  const run = model.run(forever, { signal: controller.signal });
  await setImmediate();
  controller.abort();
  await assert.rejects(run, error("aborted"));
}

const sources = {
  "a URL": (url) => [`${url}/m.onnx`],
  "a response": async (url) => [await fetch(`${url}/m.onnx`)],
  "bytes, with weights at a URL": (url) => [
    versionedModel(1),
    { externalData: { "w.bin": `${url}/w.bin` } },
  ],
};

for (const [name, argumentsFor] of Object.entries(sources)) {
  test(`a model from ${name} comes back the same when its files change or go`, async (t) => {
    const answers = { "/m.onnx": versionedModel(1), "/w.bin": versionedWeights(1) };
    const { url, requests } = await startSite(t, answers);
    const model = await open(t, ...(await argumentsFor(url)));
    requests.length = 0;
    for (const [graph, weights] of [
      [versionedModel(2), versionedWeights(2)],
      [404, 404],
    ]) {
      Object.assign(answers, { "/m.onnx": graph, "/w.bin": weights });
      await endWorkerOf(model);
      assert.deepEqual(await versionsOf(model), [1, 1]);
    }
    assert.deepEqual(requests, []);
  });
}

test("a download that went to a temporary file comes back too", async (t) => {
  const answers = { "/m.onnx": versionedModel(1, 5e6), "/w.bin": versionedWeights(1, 5e6) };
  const model = await open(t, `${(await startSite(t, answers)).url}/m.onnx`);
  answers["/w.bin"] = 404;
  await endWorkerOf(model);
  assert.deepEqual(await versionsOf(model), [1, 1]);
});

test("a local file that has changed is an error, until it is put back", async (t) => {
  // The graph is read whole, and the weights in pieces.
  const files = { "m.onnx": versionedModel(1, 3e5), "w.bin": versionedWeights(1, 3e5) };
  const newer = { "m.onnx": versionedModel(2, 3e5), "w.bin": versionedWeights(2, 3e5) };
  const folder = temporaryFolder(t, files);
  const [own, weights] = Object.keys(files).map((name) => join(folder, name));
  for (const [name, ...args] of [
    ["m.onnx", own],
    ["w.bin", pathToFileURL(own)],
    ["w.bin", files["m.onnx"], { externalData: { "w.bin": weights } }],
  ]) {
    const model = await open(t, ...args);
    const path = join(folder, name);
    // Neither its size nor its time shows the change.
    const { atime, mtime } = statSync(path);
    writeFileSync(path, newer[name]);
    utimesSync(path, atime, mtime);
    await endWorkerOf(model);
    await assert.rejects(versionsOf(model), error("badModel", RegExp(`${name}" has changed`)));
    rmSync(path);
    await assert.rejects(versionsOf(model), error("fetchFailed", /ENOENT/));
    writeFileSync(path, files[name]);
    assert.deepEqual(await versionsOf(model), [1, 1]);
  }
});

test("aborted runs let go of their feeds while the run ahead goes on", async (t) => {
  const model = await open(t, loopModel);
  model.run(forever).catch(() => {});
  await collectGarbage();
  const before = process.memoryUsage().arrayBuffers;
  const controllers = Array.from({ length: 20 }, () => new AbortController());
  const runs = controllers.map(({ signal }, i) =>
    model.run({ iterations: new Uint8Array(10e6) }, { signal, transfer: i % 2 === 0 }),
  );
  const heldBytes = async () => {
    await collectGarbage();
    return process.memoryUsage().arrayBuffers - before;
  };
  assert.ok((await heldBytes()) > 190e6);
  for (const controller of controllers) controller.abort();
  await Promise.all(runs.map((run) => assert.rejects(run, error("aborted"))));
  const held = await heldBytes();
  assert.ok(held < 5e6, `${held} bytes are held`);
});

test("a call that is refused leaves the caller its buffers", async (t) => {
  const model = await open(t, loopModel);
  const feeds = { iterations: BigInt64Array.of(1n) };
  const aborted = { transfer: true, signal: AbortSignal.abort() };
  await assert.rejects(model.run(feeds, aborted), error("aborted"));
  model.dispose();
  for (const call of [model.run, model.profile]) {
    await assert.rejects(call(feeds, { transfer: true }), error("disposed"));
    assert.equal(feeds.iterations.length, 1);
  }
});
