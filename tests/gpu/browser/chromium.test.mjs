// A page under a strict policy, on Chromium's own software driver.
import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import {
  checkoutSite,
  isolation,
  launchChromium,
  strictPolicy,
  visit,
} from "../../../scripts/lib/browser.mjs";
import { serve } from "../../../scripts/lib/server.mjs";
import { tensor } from "../../peer/tensors.mjs";
import { temporaryFolder } from "../../support/files.mjs";
import { assertAsOnCpu, imageNetwork } from "../small_models.mjs";

const [withGpu, withoutGpu] = [await launchChromium({ hasGpu: true }), await launchChromium()];
after(() => Promise.all([withGpu.close(), withoutGpu.close()]));

const feeds = imageNetwork.feeds(1);

/** Returns what the page found, and the names of the files that it and its workers fetched. */
async function runInPage(t, browser, entry, options) {
  const small = join(temporaryFolder(t, { "model.onnx": imageNetwork.bytes }), "model.onnx");
  const site = checkoutSite({ small }, { "content-security-policy": strictPolicy, ...isolation });
  const files = [];
  const server = await serve({ ...site, onFile: (path) => files.push(basename(path)) });
  t.after(() => server.close());
  const request = { entry, options, feeds: { x: { ...feeds.x, data: [...feeds.x.data] } } };
  const url = `${server.url}/tests/gpu/browser/page.html#${encodeURIComponent(JSON.stringify(request))}`;
  return { ...(await visit(browser, url)).result, files };
}

async function assertRanOn(expected, { error, device, placement, shape, data }) {
  assert.deepEqual([error, device, placement], [undefined, expected, []]);
  await assertAsOnCpu({ y: tensor("float32", data, shape) }, imageNetwork.bytes, feeds);
}

for (const [place, entry] of Object.entries({ "a page": "index", "a worker": "worker" })) {
  test(`${place} runs a model on the GPU`, async (t) => {
    const outcome = await runInPage(t, withGpu, entry, { device: "webgpu" });
    await assertRanOn("webgpu", outcome);
    assert.ok(outcome.files.includes("gpu.js"));
  });

  test(`${place} that asks for no GPU fetches no script for it`, async (t) => {
    const outcome = await runInPage(t, withGpu, entry, {});
    await assertRanOn("cpu", outcome);
    assert.ok(outcome.files.includes("core.js") && !outcome.files.includes("gpu.js"));
  });

  test(`with no adapter, ${place} gets noDevice, or with "auto" the CPU`, async (t) => {
    const { error } = await runInPage(t, withoutGpu, entry, { device: "webgpu" });
    assert.equal(error?.code, "noDevice");
    await assertRanOn("cpu", await runInPage(t, withoutGpu, entry, { device: "auto" }));
  });
}

test("a page on threads, whose memory is shared, runs a model on the GPU", async (t) => {
  const outcome = await runInPage(t, withGpu, "index", { device: "webgpu", threads: 2 });
  await assertRanOn("webgpu", outcome);
  assert.ok(outcome.files.some((name) => name.endsWith("threads.wasm")));
});
