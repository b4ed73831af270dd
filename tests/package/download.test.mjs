// What a browser really downloads for a page that Vite has built, to load and run a real model.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import * as vite from "vite";
import { isolation, launchChromium, visit } from "../../scripts/lib/browser.mjs";
import { downloadLimits, gzippedSize } from "../../scripts/lib/downloads.mjs";
import { modelPaths } from "../../scripts/lib/models.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { createProject } from "./project.mjs";

const tokens = { input_ids: [1, 8], attention_mask: [1, 8], token_type_ids: [1, 8] };

/** The shapes of each model's inputs, and of its first output. */
const models = {
  mobilenet_v2: [{ input: [1, 3, 224, 224] }, [1, 1000]],
  minilm: [tokens, [1, 8, 384]],
  minilm_int8: [tokens, [1, 8, 384]],
  silero_vad: [{ input: [1, 576], state: [2, 1, 128], sr: [] }, [1, 1]],
  ocr_detection: [{ x: [1, 3, 64, 64] }, [1, 1, 64, 64]],
  ocr_recognition: [{ x: [1, 3, 48, 64] }, [1, 8, 6625]],
};

const root = join(await createProject(), "loading");
await vite.build({ root, logLevel: "warn" });
const folder = join(root, "dist");

const browser = await launchChromium();
after(() => browser.close());

/**
 * Returns the shapes of the outputs, and the paths of the scripts and wasm files that were sent.
 * @param {string} modelPath @param {object} shapes @param {number} threads
 */
async function openPage(modelPath, shapes, threads) {
  const sent = new Set();
  const files = { "/model.onnx": modelPath };
  const server = await serve({ folder, files, headers: isolation, onFile: (at) => sent.add(at) });
  const query = new URLSearchParams({
    model: "/model.onnx",
    threads: String(threads),
    shapes: JSON.stringify(shapes),
  });
  try {
    const { result } = await visit(browser, `${server.url}/?${query}`);
    return { result, code: [...sent].filter((path) => /\.(js|wasm)$/.test(path)) };
  } finally {
    server.close();
  }
}

/** Without the hash that Vite adds. @param {string[]} paths */
const wasmAmong = (paths) =>
  paths
    .filter((path) => path.endsWith(".wasm"))
    .map((path) => basename(path).replace(/-[\w-]{8}\.wasm$/, ""));

const paths = await modelPaths(Object.keys(models));
for (const [name, [shapes, outputShape]] of Object.entries(models)) {
  for (const threads of [1, 2]) {
    test(`${name} on ${threads} thread(s) downloads the lite engine, within its limit`, async (t) => {
      const { result, code } = await openPage(paths[name], shapes, threads);
      assert.deepEqual(result[0], outputShape);
      assert.deepEqual(wasmAmong(code), [`fourlane-lite-relaxed${threads > 1 ? "-threads" : ""}`]);
      const sizes = await Promise.all(code.map(gzippedSize));
      const total = sizes.reduce((sum, size) => sum + size);
      t.diagnostic(`${total} bytes`);
      assert.ok(total <= downloadLimits.lite, `${total} bytes`);
    });
  }
}

test("the page finds the full engine for a rare operator, and has no graph builder", async () => {
  const path = join(root, "rare.onnx");
  const nodes = [{ op: "Det", inputs: ["x"], outputs: ["y"] }];
  await writeFile(
    path,
    writeOnnx({ inputs: { x: ["float32"] }, outputs: { y: ["float32"] }, nodes }),
  );
  const { result, code } = await openPage(path, { x: [3, 2, 2] }, 1);
  assert.deepEqual(result, [[3]]);
  assert.deepEqual(wasmAmong(code), ["fourlane-lite-relaxed", "fourlane-relaxed"]);

  const [script] = code.filter((file) => file.endsWith(".js"));
  const text = await readFile(script, "utf8");
  assert.match(text, /stateful/);
  assert.doesNotMatch(text, /learningRate|sequencePool|softmaxCrossEntropy/);
});
