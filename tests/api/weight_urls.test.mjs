// Which URLs are asked for a model's weights.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { init, inspect } from "fourlane";
import { error, startEngine } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { loaders } from "../support/loaders.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { redirectTo, startSite } from "../support/site.mjs";
import { versionedModel, versionedWeights, versionsOf } from "../support/versioned_model.mjs";

const model = versionedModel(2);
const [stale, weights] = [versionedWeights(1), versionedWeights(2)];
const engine = await startEngine();
const assertLatest = async (loading) => assert.deepEqual(await versionsOf(await loading), [2, 2]);

for (const [name, load] of Object.entries(loaders)) {
  test(`${name} asks for weights with the model's query`, async (t) => {
    const { url } = await startSite(t, {
      "/m.onnx": model,
      "/w.bin": stale,
      "/w.bin?v=2": weights,
    });
    await assertLatest(load(`${url}/m.onnx?v=2#part?1`));
    await assertLatest(load(await fetch(`${url}/m.onnx?v=2`)));
  });

  test(`${name} looks for weights where the model's URL redirects to`, async (t) => {
    const { url } = await startSite(t, {
      "/latest/m.onnx": redirectTo("/v2/m.onnx"),
      "/latest/w.bin": stale,
      "/v2/m.onnx": model,
      "/v2/w.bin": weights,
    });
    await assertLatest(load(new URL(`${url}/latest/m.onnx`)));
  });

  test(`${name} puts no query in a message`, async (t) => {
    const breaks = (response) =>
      response.writeHead(200, { "content-length": 1000 }).write("\0", () => response.destroy());
    const { url } = await startSite(t, { "/m.onnx": model, "/breaks": breaks });
    const externalData = [{ path: "w.bin", data: `${url}/lost?token=secret` }];
    const hidesQuery = error("fetchFailed", /^(?!.*secret).*127\.0\.0\.1/);
    // `fetch` refuses the last two itself, with a message that repeats them.
    const places = ["m.onnx", "lost", "breaks"].map((file) => `${url}/${file}`);
    for (const place of [...places, url.replace("//", "//user@"), `${url}99999`])
      await assert.rejects(load(`${place}?token=secret`), hidesQuery);
    await assert.rejects(load(model, { externalData }), hidesQuery);
  });
}

test("nor does a message about the wasm, or about a URL in the place of bytes", async (t) => {
  const { url } = await startSite(t, { "/page": "<html>" });
  const hidesQuery = /^(?!.*secret).*127\.0\.0\.1/;
  for (const wasm of [`${url}/lost?token=secret`, `${url}/page?token=secret`])
    await assert.rejects(init({ wasm }), error("initFailed", hidesQuery));
  assert.throws(() => engine.loadSync(`${url}/m?token=secret`), error("badModel", hidesQuery));
});

test("inspect, the command and the move to the full engine keep the query", async (t) => {
  const rare = writeOnnx({
    outputs: { z: ["float32"] },
    constants: { square: { type: "float32", shape: [1, 1], data: Float32Array.of(1) } },
    nodes: [{ op: "Det", inputs: ["square"], outputs: ["z"] }],
  });
  const site = await startSite(t, {
    "/latest": redirectTo("/v2/m.onnx?token=t"),
    "/v2/m.onnx?token=t": Buffer.concat([model, rare]),
    "/v2/w.bin?token=t": weights,
  });
  const source = `${site.url}/latest`;
  // A new worker always starts with the lite engine.
  await assertLatest(loaders["the worker's load"](source));
  assert.deepEqual(site.requests.slice(1), ["/v2/m.onnx?token=t", "/w.bin", "/v2/w.bin?token=t"]);
  assert.equal((await inspect(source)).engine, "full");
  const command = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
  await promisify(execFile)(process.execPath, [command, "run", source]);
});

test("the query is left off only if it is refused", async (t) => {
  const answers = { "/m.onnx": model, "/w.bin": weights };
  const { url } = await startSite(t, answers);
  for (const status of [400, 401, 403, 404]) {
    answers["/w.bin?signature=m"] = status;
    await assertLatest(engine.load(`${url}/m.onnx?signature=m`));
  }
  for (const fault of [408, 429, 500, 503, (response) => response.destroy()]) {
    answers["/w.bin?v=3"] = fault;
    await assert.rejects(engine.load(`${url}/m.onnx?v=3`), error("fetchFailed", /w\.bin/));
  }
});

test("each URL is tried once, and the first refusal is the one reported", async (t) => {
  const { url, requests } = await startSite(t, {
    "/latest/m.onnx": redirectTo("/v2/m.onnx"),
    "/v2/m.onnx": model,
    "/v2/w.bin?a": 403,
  });
  await assert.rejects(
    engine.load(`${url}/latest/m.onnx?a`),
    error("fetchFailed", /\/v2\/w\.bin": status 403$/),
  );
  const inFolders = ["/v2/w.bin?a", "/v2/w.bin", "/latest/w.bin?a", "/latest/w.bin"];
  assert.deepEqual(requests.splice(0).slice(2), inFolders);
  await assert.rejects(engine.load(`${url}/v2/m.onnx`), error("fetchFailed", /404/));
  assert.deepEqual(requests, ["/v2/m.onnx", "/v2/w.bin"]);
});

test("a server may redirect each file to an address of its own", async (t) => {
  const blobs = { "/blobs/1?signature=1": model, "/blobs/2?signature=2": weights };
  const store = await startSite(t, blobs);
  for (const origin of [store.url, ""]) {
    const hub = await startSite(t, {
      ...blobs,
      "/main/m.onnx?token=t": redirectTo(`${origin}/blobs/1?signature=1`),
      "/main/w.bin?token=t": redirectTo(`${origin}/blobs/2?signature=2`),
    });
    await assertLatest(engine.load(`${hub.url}/main/m.onnx?token=t`));
  }
  assert.deepEqual(store.requests, Object.keys(blobs));
});

test("the address that one file is redirected to is not taken for the others' too", async (t) => {
  const { url } = await startSite(t, {
    "/by-id/m.onnx": redirectTo("/files/m.onnx?id=1"),
    "/by-id/w.bin": redirectTo("/files/w.bin?id=2"),
    "/files/m.onnx?id=1": model,
    "/files/w.bin?id=1": model,
    "/files/w.bin?id=2": weights,
    "/by-name/m.onnx": redirectTo("/blobs/1"),
    "/by-name/w.bin": weights,
    "/blobs/1": model,
    "/blobs/w.bin": "<!doctype html><title>Home</title>",
  });
  await assertLatest(engine.load(`${url}/by-id/m.onnx`));
  await assertLatest(engine.load(`${url}/by-name/m.onnx`));
  await assert.rejects(
    engine.load(`${url}/files/m.onnx?id=1`),
    error("badModel", /"w.bin", but the model itself came/),
  );
});

test("a query goes to no other origin", async (t) => {
  const other = await startSite(t, { "/v2/m.onnx": model, "/v2/w.bin": weights });
  const { url } = await startSite(t, {
    "/m.onnx": model,
    "/moved.onnx": redirectTo(`${other.url}/v2/m.onnx`),
  });
  await assertLatest(engine.load(`${url}/moved.onnx?token=t`));
  const externalData = { "w.bin": `${other.url}/v2/w.bin` };
  await assertLatest(engine.load(`${url}/m.onnx?token=t`, { externalData }));
  assert.deepEqual(other.requests, ["/v2/m.onnx", "/v2/w.bin", "/v2/w.bin"]);
});

test("in a path, a question mark is part of a name", async (t) => {
  const folder = temporaryFolder(t, { "m?v=2": model, "w.bin": weights, "w.bin?v=2": stale });
  await assertLatest(engine.load(join(folder, "m?v=2")));
  await assertLatest(engine.load(`${pathToFileURL(join(folder, "m?v=2"))}?v=2`));
  await assert.rejects(engine.load(join(folder, "a?b")), error("fetchFailed", /a\?b".*ENOENT/));
});
