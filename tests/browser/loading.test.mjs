import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchChromium, serveCheckout, strictPolicy, visit } from "../../scripts/lib/browser.mjs";
import { checkProbe, probeFeeds, probeModel } from "../models/probe.mjs";

const browser = await launchChromium();
after(() => browser.close());

/** @param {string} policy */
async function startUnder(policy, query = "") {
  const headers = { "content-security-policy": policy };
  const server = await serveCheckout({ silero_vad: probeModel }, headers);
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
  assert.equal(result.simd, "relaxed");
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

test("a policy that forbids wasm gives initFailed, with the fix", async () => {
  const { result } = await startUnder("default-src 'self'; script-src 'self'");
  assert.equal(result.error?.name, "FourlaneError");
  assert.equal(result.error.code, "initFailed");
  assert.match(result.error.message, /needs 'wasm-unsafe-eval' in script-src/);
});
