// The option `cache` in Node. tests/package/cache.test.mjs has the browser's side.
import assert from "node:assert/strict";
import {
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { clearCache, inspect } from "fourlane";
import { error } from "../support/engine.mjs";
import { loaders } from "../support/loaders.mjs";
import { faults, hangUp, sha256, startHost, validators } from "../support/model_host.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { redirectTo } from "../support/site.mjs";
import { versionedModel, versionedWeights, versionsOf } from "../support/versioned_model.mjs";
import { useCacheFolder } from "./cache_folder.mjs";

const filesOf = (version, folder = "") => ({
  [`${folder}/m.onnx`]: versionedModel(version),
  [`${folder}/w.bin`]: versionedWeights(version),
});

async function versionsAt(url, options, load = loaders.load) {
  const model = await load(url, { cache: true, ...options });
  return versionsOf(model).finally(() => model.dispose());
}

/** A host whose first version has been cached. */
async function visited(t, validate, load) {
  const cache = useCacheFolder(t);
  const host = await startHost(t, filesOf(1), validate);
  const url = `${host.url}/m.onnx`;
  const visit = (options) => versionsAt(url, options, load);
  assert.deepEqual(await visit(), [1, 1]);
  assert.deepEqual(host.downloads(), ["/m.onnx", "/w.bin"]);
  return { cache, host, url, visit };
}

for (const name of ["load", "engine.load", "the worker's load"]) {
  test(`${name} downloads once, works offline, and reports progress`, async (t) => {
    const { host, visit } = await visited(t, validators.etag, loaders[name]);
    const total = versionedModel(1).length + 4;
    for (const fault of [undefined, hangUp]) {
      host.fault = fault;
      const calls = [];
      assert.deepEqual(await visit({ onProgress: (each) => calls.push(each) }), [1, 1]);
      assert.deepEqual(calls.at(-1), { loaded: total, total });
    }
    assert.deepEqual(host.downloads(), []);
    await assert.rejects(visit({ cache: false }), error("fetchFailed", /m\.onnx/));
  });
}

test("a cache that is no boolean is ignored, with one warning", async (t) => {
  const { paths, warnings } = useCacheFolder(t);
  const url = `${(await startHost(t, filesOf(1))).url}/m.onnx`;
  for (const name of ["load", "engine.load"]) {
    for (const cache of ["no-store", 1, {}])
      assert.deepEqual(await versionsAt(url, { cache }, loaders[name]), [1, 1]);
  }
  assert.deepEqual(paths(), []);
  assert.equal(
    warnings(),
    'Fourlane ignores cache, which must be true or false, but is "no-store"',
  );
});

test("inspect shares the cache with load, and keeps only a model that loads", async (t) => {
  const cache = useCacheFolder(t);
  const host = await startHost(t, { ...filesOf(1), "/w.bin": 503 });
  const url = `${host.url}/m.onnx`;
  assert.equal((await inspect(url, { cache: true })).error.code, "fetchFailed");
  assert.deepEqual(cache.paths(), []);
  Object.assign(host.files, filesOf(1));
  const online = await inspect(url, { cache: true });
  host.files["/w.bin"] = 503;
  assert.deepEqual(await inspect(url, { cache: true }), online);
  assert.deepEqual(await versionsAt(url), [1, 1]);
});

for (const [name, validate] of Object.entries(validators)) {
  test(`a change is noticed with the validator ${name}`, async (t) => {
    const { cache, host, visit } = await visited(t, validate);
    host.files["/w.bin"] = versionedWeights(2);
    assert.deepEqual(await visit(), [1, 2]);
    assert.deepEqual(host.downloads(), name === "none" ? ["/m.onnx", "/w.bin"] : ["/w.bin"]);
    Object.assign(host.files, filesOf(3));
    assert.deepEqual(await visit(), [3, 3]);
    host.fault = hangUp;
    assert.deepEqual(await visit(), [3, 3]);
    assert.equal(cache.paths().length, 3);
  });
}

test("a change is noticed where HEAD is refused", async (t) => {
  const { host, visit } = await visited(t, validators.lastModified);
  host.refused.push("HEAD");
  assert.deepEqual(await visit(), [1, 1]);
  Object.assign(host.files, filesOf(2));
  assert.deepEqual(await visit(), [2, 2]);
});

test("a redirect to another path is a change, even with the same validator", async (t) => {
  useCacheFolder(t);
  const files = { ...filesOf(1, "/1"), ...filesOf(2, "/2") };
  const host = await startHost(t, files, () => ({ etag: '"same"' }));
  for (const version of [1, 2]) {
    files["/m.onnx"] = redirectTo(`/${version}/m.onnx`);
    assert.deepEqual(await versionsAt(`${host.url}/m.onnx`), [version, version]);
  }
});

test("a hub's signed redirects to files named by their hashes download nothing twice", async (t) => {
  useCacheFolder(t);
  const [hub, storage] = [await startHost(t, {}), await startHost(t, {}, validators.none)];
  let signature = 0;
  for (const version of [1, 2]) {
    for (const [path, body] of Object.entries(filesOf(version))) {
      storage.files[`/${sha256(body)}`] = body;
      hub.files[path] = (response) =>
        redirectTo(`${storage.url}/${sha256(body)}?signature=${signature++}`)(response);
    }
    for (const count of [2, 0]) {
      assert.deepEqual(await versionsAt(`${hub.url}/m.onnx`), [version, version]);
      assert.equal(storage.downloads().length, count);
    }
  }
});

const unsupported = writeOnnx({
  outputs: { y: ["float32"] },
  nodes: [{ op: "Unheard", inputs: [], outputs: ["y"] }],
});
const brokenFiles = { ...faults, "an empty file": "", "status 404": 404 };

for (const [name, fault] of Object.entries(brokenFiles)) {
  test(`${name} is never kept, and leaves the old model with its old weights`, async (t) => {
    const { cache, host, url, visit } = await visited(t);
    const kept = cache.paths();
    for (const path of ["/m.onnx", "/w.bin"]) {
      Object.assign(host.files, filesOf(2), { [path]: fault });
      assert.deepEqual(await visit(), [1, 1]);
      await assert.rejects(versionsAt(`${url}?first`), { name: "FourlaneError" });
      assert.deepEqual(cache.paths(), kept);
    }
  });
}

test("a new model that does not load leaves the old one, with a warning", async (t) => {
  const { cache, host, visit } = await visited(t);
  host.files["/m.onnx"] = unsupported;
  assert.deepEqual(await visit(), [1, 1]);
  assert.match(cache.warnings(), /cached copy.*Unheard/s);
});

test("a server that hangs before or during its answer is given up", async (t) => {
  useCacheFolder(t);
  const stalls = (response) => response.writeHead(200).write("\0");
  const visits = [() => {}, stalls].map(async (fault) => {
    const host = await startHost(t, filesOf(1));
    await versionsAt(`${host.url}/m.onnx`);
    host.fault = fault;
    assert.deepEqual(await versionsAt(`${host.url}/m.onnx`), [1, 1]);
  });
  await Promise.all(visits);
});

test("an abort, or an exception of onProgress, ends the load and keeps the old files", async (t) => {
  const { host, visit } = await visited(t);
  const controller = new AbortController();
  Object.assign(host.files, filesOf(2), { "/w.bin": () => controller.abort() });
  await assert.rejects(visit({ signal: controller.signal }), error("aborted", /aborted/));
  await assert.rejects(visit({ onProgress: () => assert.fail("mine") }), /mine/);
  host.fault = hangUp;
  assert.deepEqual(await visit(), [1, 1]);
});

const damages = {
  gone: (path) => rmSync(path),
  "cut short": (path) => writeFileSync(path, readFileSync(path).subarray(0, -1)),
  overwritten: (path) => writeFileSync(path, Buffer.alloc(statSync(path).size, 1)),
};

for (const [name, damage] of Object.entries(damages)) {
  test(`a file that is ${name} is never used, and is mended`, async (t) => {
    const { cache, host, visit } = await visited(t);
    for (const path of cache.paths()) {
      damage(path);
      host.fault = hangUp;
      await assert.rejects(visit(), error("fetchFailed", /m\.onnx/));
      for (host.fault of [undefined, hangUp]) assert.deepEqual(await visit(), [1, 1]);
    }
  });
}

test("weights that pass through a temporary file are kept whole", async (t) => {
  useCacheFolder(t);
  const count = 5e6;
  const weights = Float32Array.from({ length: count }, (_, i) => i);
  const host = await startHost(t, {
    "/m.onnx": versionedModel(1, count),
    "/w.bin": Buffer.from(weights.buffer),
  });
  for (host.fault of [undefined, hangUp]) {
    const model = await loaders.load(`${host.url}/m.onnx`, { cache: true });
    assert.deepEqual(model.run({ iterations: 1 }).y.data.subarray(1), weights);
    model.dispose();
  }
});

test("a folder that cannot be written costs only a warning", async (t) => {
  const cache = useCacheFolder(t);
  writeFileSync(join(cache.home, "fourlane"), "");
  const host = await startHost(t, filesOf(1));
  assert.deepEqual(await versionsAt(`${host.url}/m.onnx`), [1, 1]);
  assert.deepEqual(host.downloads(), ["/m.onnx", "/w.bin"]);
  assert.match(cache.warnings(), /cannot cache.*ENOTDIR/);
});

test("loads at once leave one copy", async (t) => {
  const { cache, host, url, visit } = await visited(t);
  Object.assign(host.files, filesOf(2));
  const inWorker = versionsAt(url, {}, loaders["the worker's load"]);
  for (const versions of await Promise.all([visit(), visit(), visit(), inWorker]))
    assert.deepEqual(versions, [2, 2]);
  assert.deepEqual([cache.paths().length, cache.warnings()], [3, ""]);
  host.fault = hangUp;
  assert.deepEqual(await visit(), [2, 2]);
});

test("a query tells models apart, and is written nowhere", async (t) => {
  const cache = useCacheFolder(t);
  const host = await startHost(t, {});
  const urlOf = (version) => `${host.url}/m.onnx?token=secret${version}`;
  for (const version of [1, 2]) {
    Object.assign(host.files, filesOf(version));
    await versionsAt(urlOf(version));
  }
  host.fault = hangUp;
  for (const version of [1, 2])
    assert.deepEqual(await versionsAt(urlOf(version)), [version, version]);
  const written = cache.paths().map((path) => path + readFileSync(path));
  assert.doesNotMatch(written + cache.warnings(), /secret/);
});

test("weights that are given by URL are kept, for that URL alone", async (t) => {
  useCacheFolder(t);
  const host = await startHost(t, { ...filesOf(1), "/other.bin": versionedWeights(5) });
  const visit = (weights) =>
    versionsAt(`${host.url}/m.onnx`, { externalData: { "w.bin": weights } });
  for (host.fault of [undefined, hangUp]) {
    assert.deepEqual(await visit(`${host.url}/other.bin`), [1, 5]);
    assert.deepEqual(await visit(versionedWeights(6)), [1, 6]);
  }
  await assert.rejects(visit(`${host.url}/w.bin`), error("fetchFailed", /m\.onnx/));
});

test("a source that is no URL loads as ever", async (t) => {
  const cache = useCacheFolder(t);
  const externalData = { "w.bin": versionedWeights(1) };
  assert.deepEqual(await versionsAt(versionedModel(1), { externalData }), [1, 1]);
  assert.deepEqual([cache.paths(), cache.warnings()], [[], ""]);
});

test("clearCache removes one model, or all", async (t) => {
  const { cache, host, url, visit } = await visited(t);
  Object.assign(host.files, filesOf(2, "/other"));
  const other = `${host.url}/other/m.onnx`;
  for (const each of [`${url}?a`, `${url}?b`, other]) await versionsAt(each);
  host.fault = hangUp;
  await clearCache(new URL(`${url}?a`));
  await assert.rejects(versionsAt(`${url}?a`), error("fetchFailed", /m\.onnx/));
  assert.deepEqual([await versionsAt(`${url}?b`), await visit()].flat(), [1, 1, 1, 1]);
  await clearCache(url);
  await assert.rejects(clearCache(null), error("badInput", /a model's URL/));
  assert.equal(cache.paths().length, 3);
  assert.deepEqual(await versionsAt(other), [2, 2]);
  await clearCache();
  assert.deepEqual(cache.paths(), []);
  await clearCache(url);
});

test("clearCache empties a folder that is a link", async (t) => {
  const { cache } = await visited(t);
  const [folder, elsewhere] = [dirname(cache.paths()[0]), join(cache.home, "elsewhere")];
  renameSync(folder, elsewhere);
  symlinkSync(elsewhere, folder);
  await clearCache();
  assert.deepEqual(readdirSync(elsewhere), []);
});

test("a worker that was ended gets its model again, even if the cache is gone", async (t) => {
  const { url } = await visited(t);
  const model = await loaders["the worker's load"](url, { cache: true });
  t.after(() => model.dispose());
  await clearCache();
  const endless = model.run({ iterations: 2 ** 50 }, { signal: AbortSignal.timeout(100) });
  await assert.rejects(endless, error("aborted", /aborted/));
  assert.deepEqual(await versionsOf(model), [1, 1]);
});

test("a worker that was ended gets large weights from the cache again, offline", async (t) => {
  useCacheFolder(t);
  const count = 3e5;
  const files = { "/m.onnx": versionedModel(1, count), "/w.bin": versionedWeights(1, count) };
  const host = await startHost(t, files);
  const url = `${host.url}/m.onnx`;
  await versionsAt(url);
  const model = await loaders["the worker's load"](url, { cache: true });
  t.after(() => model.dispose());
  host.fault = hangUp;
  const endless = model.run({ iterations: 2 ** 50 }, { signal: AbortSignal.timeout(100) });
  await assert.rejects(endless, error("aborted", /aborted/));
  assert.deepEqual(await versionsOf(model), [1, 1]);
});
