// Holds unmodified libraries on Fourlane, in Node and in Chromium, to the same on onnxruntime-web.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { cosine } from "../hub/tensors.mjs";
import { compareOutputs } from "../models/compare.mjs";
import { floats } from "../models/inputs.mjs";
import { libraryProject, spoken } from "./library_projects.mjs";

const [ours, theirs] = [await libraryProject("Fourlane"), await libraryProject("onnxruntime")];
const [ourPage, theirPage] = [await ours.openPage(), await theirs.openPage()];
const sentUnderProxy = [];
const proxyPage = await ours.openPage((path) => sentUnderProxy.push(path), { proxy: true });
const version2 = "version_2_tasks.js";
const version2Page = await ours.openPage(undefined, { script: version2, proxy: true });
after(async () => {
  for (const page of [ourPage, theirPage, proxyPage, version2Page]) await page.close();
  for (const project of [ours, theirs]) await project.remove();
});

/** `check` gets each of our results, and onnxruntime-web's. */
function testTask(task, check, { inVersion2 = false } = {}) {
  test(task, async (t) => {
    const expected = (await theirPage.perform(task)).result;
    const results = {
      Chromium: (await ourPage.perform(task)).result,
      "Chromium, under proxy": (await proxyPage.perform(task)).result,
      Node: await ours.inNode(task),
      ...(inVersion2 && {
        "Version 2 in Chromium, under proxy": (await version2Page.perform(task)).result,
        "Version 2 in Node": await ours.inNode(task, version2),
      }),
    };
    assert.match(sentUnderProxy.join(), /proxy_host/);
    for (const [host, actual] of Object.entries(results))
      t.diagnostic(`${host}: ${await check(actual, expected)}`);
  });
}

const tensorOf = (list) => ({ y: floats([list.length], Float32Array.from(list)) });
const errorOf = (actual, expected) =>
  `${compareOutputs(tensorOf(actual), tensorOf(expected)).toExponential(1)} of the range`;
const wordsOf = (text) => text.toLowerCase().match(/[a-z]+/g);

test("the recipe leaves no onnxruntime installed", () => {
  const files = readdirSync(ours.folder, { recursive: true });
  const manifests = files.filter((file) => /onnxruntime-\w+\/package.json$/.test(file));
  assert.deepEqual(
    manifests.map((file) => JSON.parse(readFileSync(join(ours.folder, file))).name),
    Array(3).fill("fourlane"),
  );
});

testTask(
  "Feature extraction, fp32",
  (actual, expected) => errorOf(actual.flat(), expected.flat()),
  { inVersion2: true },
);

testTask("Feature extraction, q8", async (actual, expected) => {
  const likeness = (vectors) =>
    Math.min(...vectors.map((vector, i) => cosine(vector, expected[i])));
  const [ourLeast, theirLeast] = [actual, await theirs.inNode("Feature extraction, q8")].map(
    likeness,
  );
  const figures = `least cosine 1 - ${(1 - ourLeast).toExponential(1)}, and onnxruntime-node's 1 - ${(1 - theirLeast).toExponential(1)}`;
  // Above this, two vectors differ only by float32's rounding, and neither is the closer.
  const sameButForRounding = 1 - 1e-13;
  assert.ok(ourLeast >= Math.min(theirLeast, sameButForRounding), figures);
  return figures;
});

testTask("Text generation, q4", (actual, expected) => {
  assert.match(expected, /Paris/);
  assert.equal(actual, expected);
  return actual;
});

for (const dtype of ["fp32", "q8"]) {
  testTask(
    `Speech recognition, ${dtype}`,
    (actual, expected) => {
      // In q8, onnxruntime-web hears only the first sentence.
      assert.ok(expected.trim().startsWith(spoken[0]), expected);
      assert.deepEqual(wordsOf(actual), wordsOf(expected));
      return actual;
    },
    { inVersion2: dtype === "fp32" },
  );
}

testTask("Voice detection", (actual, expected) => {
  assert.ok(expected.spans.length > 0);
  assert.deepEqual(actual.spans, expected.spans);
  return `${JSON.stringify(actual.spans)}, ${errorOf(actual.chances, expected.chances)}`;
});
