// The option `cache` of loadGenerator.
import assert from "node:assert/strict";
import { test } from "node:test";
import { clearCache, loadGenerator } from "fourlane/text";
import { error, testedBuild } from "../support/engine.mjs";
import { bytesOf, contentsOf, reciter } from "../support/language_models.mjs";
import { faults, hangUp, startHost } from "../support/model_host.mjs";
import { useCacheFolder } from "./cache_folder.mjs";

const filesOf = (text) =>
  Object.fromEntries(
    [...contentsOf(reciter(bytesOf(text)))].map(([name, body]) => [`/chat/${name}`, body]),
  );

async function textAt(host, options) {
  const chat = await loadGenerator(`${host.url}/chat`, { ...testedBuild, cache: true, ...options });
  let text = "";
  for await (const piece of chat.generate("a")) text += piece;
  chat.dispose();
  return text;
}

for (const worker of [false, true]) {
  test(`a folder is downloaded once and opens offline, with worker: ${worker}`, async (t) => {
    const cache = useCacheFolder(t);
    const host = await startHost(t, filesOf("one"));
    assert.equal(await textAt(host, { worker }), "one");
    host.downloads();
    for (host.fault of [undefined, hangUp]) assert.equal(await textAt(host, { worker }), "one");
    assert.deepEqual(host.downloads(), []);
    await clearCache(`${host.url}/chat/`);
    assert.deepEqual(cache.paths(), []);
    await assert.rejects(textAt(host, { worker }), error("fetchFailed", /tokenizer\.json/));
  });
}

test("a fault in any one file leaves the whole of the old folder", async (t) => {
  const cache = useCacheFolder(t);
  const host = await startHost(t, filesOf("one"));
  await textAt(host);
  const kept = cache.paths();
  for (const [name, fault] of Object.entries(faults)) {
    for (const path of Object.keys(host.files)) {
      Object.assign(host.files, filesOf("two"), { [path]: fault });
      assert.equal(await textAt(host), "one", `${name} for ${path}`);
    }
  }
  assert.deepEqual(cache.paths(), kept);
  Object.assign(host.files, filesOf("two"));
  for (host.fault of [undefined, hangUp]) assert.equal(await textAt(host), "two");
});

test("an error in the place of a config is refused on the first visit", async (t) => {
  const cache = useCacheFolder(t);
  const host = await startHost(t, { ...filesOf("one"), "/chat/config.json": '{"error":"busy"}' });
  await assert.rejects(textAt(host), error("fetchFailed", /config\.json.*an error page/));
  assert.deepEqual(cache.paths(), []);
});
