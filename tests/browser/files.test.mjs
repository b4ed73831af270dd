// A model's files at another origin, of which a page is told less than Node is.
import assert from "node:assert/strict";
import { randomFillSync } from "node:crypto";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { openWorkbench } from "../../scripts/lib/browser.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { redirectTo, startSite } from "../support/site.mjs";
import { versionedModel, versionedWeights } from "../support/versioned_model.mjs";

const page = await openWorkbench({});
after(() => page.close());

/** @param {string} name @param {unknown[]} args */
const inPage = (name, ...args) => page.call("/tests/browser/files_page.mjs", name, ...args);

/** @typedef {import("../support/site.mjs").Answer} Answer */

/** @param {Answer} answer @returns {Answer} */
const allowed = (answer) => (response) =>
  answer(response.setHeader("access-control-allow-origin", "*"));

/** @param {Uint8Array} body */
const plain = (body) => allowed((response) => response.end(body));

/** @param {Uint8Array} body */
const gzipped = (body) =>
  allowed((response) => response.setHeader("content-encoding", "gzip").end(gzipSync(body)));

// It is too long to arrive in one piece, and gzip takes a quarter off.
const noise = randomFillSync(new Uint8Array(4e6)).map((byte) => byte % 64);
const wholeModel = writeOnnx({
  outputs: { y: ["uint8"] },
  constants: { y: { type: "uint8", shape: [noise.length], data: noise } },
  nodes: [],
});
const graph = versionedModel(1, noise.length / 4);

for (const loader of ["load", "worker", "worker, from a response"]) {
  test(`${loader}: total is never the size of a compressed file, and is known for a plain one`, async (t) => {
    for (const send of [gzipped, plain]) {
      const answers = { "/whole": send(wholeModel), "/m": plain(graph), "/w.bin": send(noise) };
      const { url } = await startSite(t, answers);
      for (const [path, size] of Object.entries({
        whole: wholeModel.length,
        m: graph.length + noise.length,
      })) {
        /** @type {import("fourlane").Progress[]} */
        const reports = await inPage("open", loader, `${url}/${path}`);
        const midway = reports.filter(({ loaded }) => loaded > graph.length && loaded < size);
        const totals = new Set(midway.map(({ total }) => total));
        assert.deepEqual([...totals], [send === plain ? size : null]);
        assert.deepEqual(reports.at(-1), { loaded: size, total: size });
      }
    }
  });
}

test("a query and a redirect are followed, and a refusal needs no CORS headers", async (t) => {
  const { url } = await startSite(t, {
    "/latest/m": allowed(redirectTo("/v2/m")),
    "/v2/m": plain(versionedModel(2)),
    "/v2/w.bin": plain(versionedWeights(1)),
    "/v2/w.bin?v=2": plain(versionedWeights(2)),
    "/v2/w.bin?signature=m": 403,
  });
  await inPage("open", "load", `${url}/latest/m?v=2`);
  assert.deepEqual(await inPage("versions"), [2, 2]);
  await inPage("open", "load", `${url}/v2/m?signature=m`);
  assert.deepEqual(await inPage("versions"), [2, 1]);
});

test("the files that a worker has kept outlive it", async (t) => {
  // A browser stores a large blob differently from a small one.
  const count = 5e6;
  /** @type {Record<string, unknown>} */
  const answers = {
    "/m": plain(versionedModel(1, count)),
    "/w.bin": plain(versionedWeights(1, count)),
  };
  await inPage("open", "worker", `${(await startSite(t, answers)).url}/m`);
  answers["/m"] = answers["/w.bin"] = 404;
  for (let round = 0; round < 2; round++) {
    assert.equal(await inPage("endWorker"), "aborted");
    assert.deepEqual(await inPage("versions"), [1, 1]);
  }
});

test("a File that has changed is an error for the next worker, which names it", async () => {
  await inPage("openFiles", [...versionedModel(1)], [...versionedWeights(1)]);
  await inPage("writeFile", "m.onnx", [...versionedModel(2)]);
  assert.equal(await inPage("endWorker"), "aborted");
  await assert.rejects(inPage("versions"), /could not read "m\.onnx"/);
});

test("a worker reads a large blob in pieces, and names a File that it cannot read", async () => {
  assert.equal(await inPage("readsInPieces", [...versionedModel(1, 3e6)], 3e6), true);
  assert.match(await inPage("openStaleFile"), /^fetchFailed: could not read "stale\.onnx"/);
});
