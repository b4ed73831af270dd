import assert from "node:assert/strict";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { clearCache, loadGenerator } from "fourlane/text";
import { error, testedBuild } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { contentsOf, modelFolder } from "../support/language_models.mjs";
import { hangUp, startHost } from "../support/model_host.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { generatorFor } from "./helpers.mjs";
import { answersOf, byHeart, learned, lessons, llama } from "./tuning.mjs";

let making;

/** The adapter that has learned the lessons. */
function goodAdapter(t) {
  making ??= generatorFor(t, llama.files).then((chat) => chat.fineTune(lessons, byHeart));
  return making.then(({ adapter }) => adapter);
}

const otherModel = tinyLlama({ layers: 1, innerSize: 64 }).files;

/** Gives the test a data folder and a cache folder of its own, and returns the first. */
function ownFolders(t) {
  process.env.XDG_CACHE_HOME = temporaryFolder(t);
  process.env.XDG_DATA_HOME = temporaryFolder(t);
  return process.env.XDG_DATA_HOME;
}

async function hosted(t, files, options) {
  const host = await startHost(
    t,
    Object.fromEntries(contentsOf(files).map(([name, body]) => [`/${name}`, body])),
  );
  async function open() {
    const chat = await loadGenerator(host.url, { ...testedBuild, ...options });
    t.after(() => chat.dispose());
    return chat;
  }
  return { host, open };
}

test("the option adapter takes bytes, a path or a URL", async (t) => {
  const bytes = await goodAdapter(t);
  const path = join(temporaryFolder(t, { a: bytes }), "a");
  const { url } = await startHost(t, { "/a": bytes });
  for (const adapter of [bytes.buffer, path, new URL("/a", url)]) {
    const chat = await generatorFor(t, llama.files, { adapter });
    assert.deepEqual([chat.hasAdapter, await answersOf(chat)], [true, learned]);
  }
  for (const [options, expected] of [
    [{ adapter: `${url}/b` }, error("fetchFailed", /404/)],
    [{ adapter: 5 }, error("badInput", /bytes, a URL or a path/)],
    [{ keepAdapterAs: "" }, error("badInput", /keepAdapterAs/)],
  ])
    await assert.rejects(generatorFor(t, llama.files, options), expected);
});

test("adapterAlpha serves a file that lacks its alpha, and is kept with it", async (t) => {
  ownFolders(t);
  const adapter = Buffer.from(await goodAdapter(t));
  adapter.write("some_other", adapter.indexOf("lora_alpha"));
  await assert.rejects(generatorFor(t, llama.files, { adapter }), /adapterAlpha/);
  for (const options of [{ adapter, adapterAlpha: 16 }, {}]) {
    const chat = await generatorFor(t, llama.files, { ...options, keepAdapterAs: "a" });
    assert.deepEqual(await answersOf(chat), learned);
  }
});

for (const worker of [false, true]) {
  test(`a refused adapter leaves the generator as it was, with worker: ${worker}`, async (t) => {
    const adapter = await goodAdapter(t);
    const folder = modelFolder(t, llama.files);
    const chat = await loadGenerator(folder, { ...testedBuild, worker });
    t.after(() => chat.dispose());
    const before = await answersOf(chat);
    // A generation that starts later waits for it.
    const setting = chat.setAdapter(adapter);
    assert.deepEqual(await answersOf(chat), learned);
    await setting;
    await assert.rejects(chat.setAdapter(adapter.subarray(0, -4)), error("badCheckpoint"));
    await assert.rejects(chat.setAdapter(), error("badInput", /bytes or null/));
    assert.deepEqual([chat.hasAdapter, await answersOf(chat)], [true, learned]);
    await chat.setAdapter(null);
    rmSync(join(folder, "onnx"), { recursive: true });
    await assert.rejects(chat.setAdapter(adapter), error("fetchFailed"));
    assert.deepEqual([chat.hasAdapter, await answersOf(chat)], [false, before]);
  });

  test(`the files are downloaded only once more, with worker: ${worker}`, async (t) => {
    const adapter = await goodAdapter(t);
    const changes = [(chat) => chat.setAdapter(adapter), (chat) => chat.fineTune(lessons)];
    for (const [first, second] of [changes, changes.toReversed()]) {
      const { host, open } = await hosted(t, llama.files, { worker });
      const chat = await open();
      host.downloads();
      await first(chat);
      assert.deepEqual(host.downloads(), Object.keys(host.files).sort());
      host.fault = hangUp;
      await second(chat);
      assert.deepEqual(await answersOf(chat), learned);
    }
  });
}

test("a file that the server lacks for a while is asked for again", async (t) => {
  const adapter = await goodAdapter(t);
  const { host, open } = await hosted(t, llama.files, { worker: false });
  const chat = await open();
  host.fault = 404;
  await assert.rejects(chat.setAdapter(adapter), error("fetchFailed"));
  host.fault = undefined;
  await chat.setAdapter(adapter);
  assert.deepEqual(await answersOf(chat), learned);
});

test("with the cache, fine-tuning downloads nothing, and works offline", async (t) => {
  ownFolders(t);
  t.mock.method(console, "warn", () => {});
  const { host, open } = await hosted(t, llama.files, { cache: true, keepAdapterAs: "a" });
  const chat = await open();
  host.downloads();
  await chat.fineTune(lessons);
  assert.deepEqual(host.downloads(), []);
  host.fault = hangUp;
  await (await open()).fineTune(lessons, byHeart);
  assert.deepEqual(await answersOf(await open()), learned);
});

test("a kept adapter outlasts clearCache, and setAdapter(null) removes it", async (t) => {
  const folder = ownFolders(t);
  const open = (options) => generatorFor(t, llama.files, { keepAdapterAs: "../My é", ...options });
  await (await open()).setAdapter(await goodAdapter(t));
  assert.equal(readdirSync(join(folder, "fourlane/adapters")).length, 1);
  await clearCache();
  assert.equal((await open({ keepAdapterAs: "../my é" })).hasAdapter, false);
  const chat = await open({ adapter: "not read" });
  assert.deepEqual(await answersOf(chat), learned);
  await chat.setAdapter(null);
  assert.equal((await open()).hasAdapter, false);
});

test("training afresh replaces the kept adapter only when it has succeeded", async (t) => {
  ownFolders(t);
  const open = (options) => generatorFor(t, llama.files, { keepAdapterAs: "a", ...options });
  const chat = await open({ adapter: await goodAdapter(t) });
  const stopper = new AbortController();
  const afresh = { resume: false, rank: 2, epochs: 1 };
  const stopping = { ...afresh, signal: stopper.signal, onProgress: () => stopper.abort() };
  await assert.rejects(chat.fineTune(lessons, stopping), error("aborted"));
  assert.deepEqual([await answersOf(chat), await answersOf(await open())], [learned, learned]);
  await chat.fineTune(lessons, afresh);
  const answers = await answersOf(chat);
  assert.notDeepEqual(answers, learned);
  assert.deepEqual(await answersOf(await open()), answers);
});

test("a kept adapter that no longer fits is reported with the way out", async (t) => {
  ownFolders(t);
  const [adapter, keepAdapterAs] = [await goodAdapter(t), "a"];
  await generatorFor(t, llama.files, { adapter, keepAdapterAs });
  const open = (options) => generatorFor(t, otherModel, { keepAdapterAs, ...options });
  const chat = await open({ adapter: null });
  const thrown = await open().catch((each) => each);
  error("badCheckpoint", /kept as "a".*another model.*adapter: null/)(thrown);
  assert.deepEqual(thrown.adapter, adapter);
  await chat.setAdapter(null);
  assert.equal((await open()).hasAdapter, false);
});

test("a store that fails is reported, and loses nothing", async (t) => {
  const folder = ownFolders(t);
  const chat = await generatorFor(t, llama.files, { keepAdapterAs: "a" });
  writeFileSync(join(folder, "fourlane"), "");
  const thrown = await chat.fineTune(lessons, byHeart).catch((each) => each);
  error("fetchFailed", /could not keep the adapter as "a"/)(thrown);
  assert.deepEqual([thrown.adapter, await answersOf(chat)], [await goodAdapter(t), learned]);
});
