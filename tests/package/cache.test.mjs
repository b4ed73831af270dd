// The option `cache` in Chromium, in a page that Vite has built. The models are at another origin.
import assert from "node:assert/strict";
import { cp, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import * as vite from "vite";
import { launchChromium } from "../../scripts/lib/browser.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { blocksOf } from "../docs/blocks.mjs";
import { bytesOf, contentsOf, reciter } from "../support/language_models.mjs";
import { faults, hangUp, startHost, validators } from "../support/model_host.mjs";
import { redirectTo } from "../support/site.mjs";
import { versionedModel, versionedWeights } from "../support/versioned_model.mjs";
import { buildByWebpack } from "./bundlers.mjs";
import { createProject } from "./project.mjs";

const root = join(await createProject(), "cached");
await vite.build({ root, logLevel: "warn" });
const folder = join(root, "dist");
const assets = (await readdir(join(folder, "assets"))).map((name) => `/assets/${name}`);

const browser = await launchChromium();
after(() => browser.close());

/** Enough for a worker to read them in parts. */
const weightBytes = 4.4e6;

/** @param {number} version */
const filesOf = (version) => ({
  "/m.onnx": versionedModel(version, weightBytes / 4),
  "/w.bin": versionedWeights(version, weightBytes / 4),
  ...Object.fromEntries(
    contentsOf(reciter(bytesOf(`text ${version}`))).map(([name, body]) => [`/chat/${name}`, body]),
  ),
});

/**
 * A browser profile, a site that lets nothing into the HTTP cache, and a host of models.
 * @param {import("node:test").TestContext} t
 * @param {Parameters<typeof startHost>[2]} validate
 */
async function startVisits(t, validate = validators.lastModified, headers = {}, build = folder) {
  /** @type {Record<string, import("node:http").RequestListener>} */
  const routes = {};
  const site = await serve({ folder: build, routes, headers });
  const host = await startHost(t, filesOf(1), validate);
  const context = await browser.newContext();
  t.after(() => context.close().then(site.close));
  const page = await context.newPage();
  await page.goto(site.url);
  /** @param {string} name @param {string} [path] */
  function call(name, path = "/m.onnx") {
    return page.evaluate(`scenarios.${name}(${path && JSON.stringify(host.url + path)})`);
  }
  async function visit() {
    await page.reload();
    return [await call("inWorker"), await call("onPage"), await call("chat", "/chat")];
  }
  return { routes, site, host, context, page, call, visit };
}

const firstResults = [[1, 1], [1, 1], "text 1"];

test("a second visit needs only the page's own scripts, and no wasm or script on demand", async (t) => {
  const { routes, host, visit } = await startVisits(t);
  assert.deepEqual(await visit(), firstResults);
  assert.equal(host.downloads().filter((path) => path === "/w.bin").length, 1);
  host.fault = hangUp;
  for (const path of assets.filter((each) => !/\/(index|\w+_host)-/.test(each)))
    routes[path] = (_, response) => hangUp(response);
  assert.deepEqual(await visit(), firstResults);
});

test("a page built by webpack needs no model or wasm on its second visit", async (t) => {
  const build = await buildByWebpack(root);
  await cp(join(root, "index.html"), join(build, "index.html"));
  const { routes, host, visit } = await startVisits(t, validators.etag, {}, build);
  assert.deepEqual(await visit(), firstResults);
  host.fault = hangUp;
  for (const name of await readdir(build))
    if (name.endsWith(".wasm")) routes[`/${name}`] = (_, response) => hangUp(response);
  assert.deepEqual(await visit(), firstResults);
});

test("a signal ends a load that waits for the cache's script", { timeout: 20_000 }, async (t) => {
  const { routes, call } = await startVisits(t);
  for (const path of assets.filter((each) => each.includes("/cache-"))) routes[path] = () => {};
  await assert.rejects(call("impatient"), /the call was aborted/);
});

test("with the guide's service worker, a visit needs no network, under a strict policy", async (t) => {
  const policy = { "content-security-policy": "script-src 'self' 'wasm-unsafe-eval'" };
  const { site, host, context, page, visit } = await startVisits(t, validators.etag, policy);
  const files = JSON.stringify(["/", ...assets.filter((path) => path.endsWith(".js"))]);
  const [code] = blocksOf("docs/caching.md", "javascript");
  await writeFile(join(folder, "sw.js"), code.replace(/\[".*"\]/, files));
  assert.deepEqual(await visit(), firstResults);
  await page.evaluate(
    'navigator.serviceWorker.register("/sw.js").then(() => navigator.serviceWorker.ready).then(() => {})',
  );
  site.close();
  host.fault = hangUp;
  await context.setOffline(true);
  assert.deepEqual(await visit(), firstResults);
});

test("only a changed file is downloaded, and a broken one changes nothing", async (t) => {
  const { host, call } = await startVisits(t);
  for (const downloads of [["/m.onnx", "/w.bin"], []]) {
    assert.deepEqual(await call("onPage"), [1, 1]);
    assert.deepEqual(host.downloads(), downloads);
  }
  for (const fault of Object.values(faults)) {
    Object.assign(host.files, filesOf(2), { "/w.bin": fault });
    assert.deepEqual(await call("onPage"), [1, 1]);
  }
  Object.assign(host.files, filesOf(2));
  for (host.fault of [undefined, hangUp]) assert.deepEqual(await call("onPage"), [2, 2]);
});

test("a change is noticed where the ETag is hidden, and a damaged file is mended", async (t) => {
  const { host, page, call } = await startVisits(t, validators.etag);
  await call("onPage");
  Object.assign(host.files, filesOf(2));
  assert.deepEqual(await call("onPage"), [2, 2]);
  await page.evaluate(`caches.open("fourlane").then(async (cache) => {
    for (const key of await cache.keys())
      if (key.url.includes("-${weightBytes}-")) await cache.put(key, new Response(new Uint8Array(${weightBytes})));
  })`);
  host.fault = hangUp;
  await assert.rejects(call("onPage"), /could not read/);
  for (host.fault of [undefined, hangUp]) assert.deepEqual(await call("onPage"), [2, 2]);
});

test("the page's own origin is asked by ETag, and may start to redirect to another", async (t) => {
  const { routes, host, page } = await startVisits(t, validators.etag);
  /** @type {number[]} */
  const statuses = [];
  routes["/w.bin"] = (_, response) => response.end(host.files["/w.bin"]);
  routes["/m.onnx"] = ({ headers }, response) => {
    response.writeHead(headers["if-none-match"] === '"1"' ? 304 : 200, { etag: '"1"' });
    statuses.push(response.end(host.files["/m.onnx"]).statusCode);
  };
  const load = () => page.evaluate('scenarios.onPage("m.onnx")');
  assert.deepEqual([await load(), await load(), statuses].flat(), [1, 1, 1, 1, 200, 304]);
  Object.assign(host.files, filesOf(2));
  routes["/m.onnx"] = (_, response) => redirectTo(`${host.url}/m.onnx`)(response);
  assert.deepEqual(await load(), [2, 2]);
});

test("a full quota loses neither the load nor the old copy, which clearCache removes", async (t) => {
  const { site, host, context, page, call } = await startVisits(t);
  const session = await context.newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", { origin: site.url, quotaSize: 8e6 });
  await call("onPage");
  Object.assign(host.files, filesOf(2));
  assert.deepEqual(await call("onPage"), [2, 2]);
  host.fault = hangUp;
  assert.deepEqual(await call("onPage"), [1, 1]);
  await call("clearCache");
  await assert.rejects(call("onPage"), /could not read/);
  await call("clearCache", "");
  assert.deepEqual(await page.evaluate("caches.keys()"), []);
});

test("a page without the Cache API loads all the same", async (t) => {
  const { page, call } = await startVisits(t);
  await page.addInitScript("delete window.caches; delete Crypto.prototype.subtle");
  await page.reload();
  const warning = page.waitForEvent("console", (message) => message.type() === "warning");
  assert.deepEqual(await call("onPage"), [1, 1]);
  assert.match((await warning).text(), /cannot cache the model/);
  await call("clearCache");
});
