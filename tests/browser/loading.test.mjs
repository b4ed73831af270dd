import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  checkoutSite,
  isolation,
  launchChromium,
  strictPolicy,
  visit,
} from "../../scripts/lib/browser.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { checkProbe, probeFeeds, probeModel } from "../models/probe.mjs";

const browser = await launchChromium();
after(() => browser.close());

/** @param {string} policy */
async function startUnder(policy, query = "", more = {}) {
  const headers = { "content-security-policy": policy, ...more };
  const server = await serve(checkoutSite({ silero_vad: probeModel }, headers));
  const page = `${server.url}/tests/browser/loading_page.html`;
  try {
    return await visit(browser, `${page}?${query}#${encodeURIComponent(probeFeeds)}`);
  } finally {
    server.close();
  }
}

test("a page downloads the relaxed build and no other", async () => {
  const { result, wasmRequests } = await startUnder(strictPolicy);
  assert.ifError(result.error);
  assert.deepEqual([result.simd, result.threads, result.warnings], ["relaxed", 1, []]);
  assert.deepEqual(wasmRequests, ["/dist/fourlane-relaxed.wasm"]);
  await checkProbe(result.state);
});

test('simd: "simd128" downloads that build and no other', async () => {
  const { result, wasmRequests } = await startUnder(strictPolicy, "simd=simd128");
  assert.ifError(result.error);
  assert.equal(result.simd, "simd128");
  assert.deepEqual(wasmRequests, ["/dist/fourlane.wasm"]);
  await checkProbe(result.state);
});

test("an isolated page runs on threads, with their build and no other", async () => {
  const { result, wasmRequests } = await startUnder(strictPolicy, "threads=2", isolation);
  assert.deepEqual([result.error, result.threads, result.warnings], [undefined, 2, []]);
  assert.deepEqual(wasmRequests, ["/dist/fourlane-relaxed-threads.wasm"]);
  await checkProbe(result.state);
});

test("without isolation, or with workers forbidden, there is one thread and one warning", async () => {
  for (const { policy, headers, cause } of [
    { policy: strictPolicy, headers: {}, cause: /not cross-origin isolated/ },
    { policy: `${strictPolicy}; worker-src 'none'`, headers: isolation, cause: /policy/i },
  ]) {
    const { result } = await startUnder(policy, "threads=3", headers);
    assert.deepEqual([result.error, result.threads, result.warnings.length], [undefined, 1, 1]);
    assert.match(result.warnings[0], cause);
    await checkProbe(result.state);
  }
});

test("a policy that forbids wasm gives initFailed, with the fix", async () => {
  const { result } = await startUnder("default-src 'self'; script-src 'self'");
  assert.equal(result.error?.name, "FourlaneError");
  assert.equal(result.error.code, "initFailed");
  assert.match(result.error.message, /needs 'wasm-unsafe-eval' in script-src/);
});
