// Fine-tuning in a page without a bundler, under a strict policy.
import assert from "node:assert/strict";
import { basename } from "node:path";
import { after, test } from "node:test";
import {
  checkoutSite,
  isolation,
  launchChromium,
  strictPolicy,
} from "../../../scripts/lib/browser.mjs";
import { serve } from "../../../scripts/lib/server.mjs";
import { modelFolder } from "../../support/language_models.mjs";
import { byHeart, learned, lessons, llama } from "../tuning.mjs";

const browser = await launchChromium({ hasGpu: true });
after(() => browser.close());

async function openPage(t) {
  const files = [];
  const server = await serve({
    ...checkoutSite({}, { "content-security-policy": strictPolicy, ...isolation }),
    folders: { "/model/": modelFolder(t, llama.files) },
    onFile: (path) => files.push(basename(path)),
  });
  const context = await browser.newContext();
  t.after(() => context.close().then(server.close));
  const page = await context.newPage();
  await page.goto(`${server.url}/tests/text/browser/tuning.html`);
  const call = (name, ...values) =>
    page.evaluate(([key, given]) => window.scenarios[key](...given), [name, values]);
  return { origin: server.url, files, context, page, call };
}

for (const [place, options] of Object.entries({
  "its own worker, on two threads": { threads: 2 },
  "its own worker, on the GPU": { device: "webgpu", precision: "default" },
})) {
  test(`a generator in ${place} learns, and downloads its model only once more`, async (t) => {
    const { files, call } = await openPage(t);
    await call("open", { threads: 1, ...options });
    assert.ok(!files.includes("adapters.js") && !files.includes("tuning_host.js"));
    files.length = 0;
    assert.deepEqual(await call("fineTune", lessons, byHeart), { steps: 60 });
    const device = options.device ?? "cpu";
    assert.deepEqual(await call("ask", lessons), { answers: learned, device, hasAdapter: true });
    assert.equal(files.filter((file) => file === "model.onnx").length, 1);
  });
}

test("a kept adapter outlasts the visit, the caches and a full quota", async (t) => {
  const { origin, context, page, call } = await openPage(t);
  const session = await context.newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 1e6 });
  const options = { threads: 1, worker: false, keepAdapterAs: "mine" };
  await call("open", options);
  await call("fineTune", lessons, byHeart);
  await call("clearCaches");

  const large = { rank: 512, epochs: 1 };
  await call("open", { ...options, adapter: null });
  const { code, message, hasAdapter } = await call("fineTune", lessons, large);
  assert.deepEqual([code, hasAdapter], ["fetchFailed", true]);
  assert.match(message, /could not keep the adapter as "mine".*quota/i);

  await page.reload();
  await call("open", options);
  assert.deepEqual((await call("ask", lessons)).answers, learned);
  await call("forget");
  await call("open", options);
  assert.equal((await call("ask", [])).hasAdapter, false);
});
