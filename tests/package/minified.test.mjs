// What minifying the scripts must not take from their users.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import * as fourlane from "fourlane";
import { dist, wasmFiles } from "../../scripts/lib/dist.mjs";
import { attempt } from "../../scripts/lib/process.mjs";

/** The files that `script` names in the one form that bundlers follow. @param {string} script */
async function filesNamedBy(script) {
  const code = await readFile(join(dist, script), "utf8");
  const found = code.matchAll(/new URL\("\.\/([\w.-]+)",\s*import\.meta\.url\)/g);
  return Array.from(found, ([, file]) => file).sort();
}

test("a bundler can find every wasm build, the workers and the scripts on demand", async () => {
  const needed = [...Object.values(wasmFiles), "cache.js", "gpu.js", "thread.js"].sort();
  assert.deepEqual(await filesNamedBy("core.js"), needed);
  assert.deepEqual(await filesNamedBy("onnxruntime.js"), ["gpu.js", "proxy.js", "proxy_host.js"]);
  assert.deepEqual(await filesNamedBy("worker.js"), ["cache.js", "worker_host.js"]);
  assert.deepEqual(await filesNamedBy("text.js"), [
    "adapters.js",
    "cache.js",
    "text_host.js",
    "tuning_host.js",
  ]);
  assert.deepEqual(await filesNamedBy("text_pipeline.js"), ["cache.js", "text_core.js"]);
});

test("functions and classes keep their names", async () => {
  for (const [name, value] of Object.entries(fourlane)) {
    // esbuild puts "_" before the name of a class that refers to itself.
    if (typeof value === "function") assert.equal(value.name.replace(/^_/, ""), name);
  }
  const engine = await fourlane.init({ threads: 1 });
  assert.equal(engine.graph().constructor.name, "Graph");
  engine.dispose();
});

/** What Node prints for an error that nothing catches. @param {string[]} flags */
async function uncaughtError(...flags) {
  const program = 'import { load } from "fourlane"; await load(42, { threads: 1 });';
  return (await attempt([process.execPath, ...flags, "--input-type=module", "-e", program])).output;
}

test("an uncaught error does not flood the terminal with code", async () => {
  const printed = await uncaughtError();
  assert.match(printed, /FourlaneError.*a model must be a URL.*\n\s+at checkedBytes /);
  assert.ok(printed.length < 2000, printed);
});

test("the source map leads from an error to the TypeScript that threw it", async () => {
  const printed = await uncaughtError("--enable-source-maps");
  const [, line] = /web\/io\/contents\.ts:(\d+):\d+/.exec(printed) ?? assert.fail(printed);
  const source = await readFile(join(dist, "../web/io/contents.ts"), "utf8");
  assert.match(source.split("\n")[Number(line) - 1], /throw new FourlaneError\("badModel"/);
});
