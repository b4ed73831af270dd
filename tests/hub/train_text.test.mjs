// Runs the text classifier's example, and has onnxruntime score the model that it writes.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { readTexts } from "../../examples/lib/texts.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { checkOnnx } from "../support/onnx_checker.mjs";
import { readJson } from "./exported.mjs";
import { assertExplains, countRight, runExample, runInOnnxRuntime, subjects } from "./training.mjs";

const fortunes = await hubFolders.train_text();

const int32 = (list) => ({ type: "int32", shape: [list.length], data: Int32Array.from(list) });

test("the example names the subject of most fortunes that it has not seen", async (t) => {
  const folder = temporaryFolder(t);
  const path = join(folder, "model.onnx");
  const printed = await runExample(t, "train_text", fortunes, ...subjects, "--out", path);
  // The commonest of the five subjects has 23%.
  assert.ok(printed >= 0.55, `${printed}`);

  await checkOnnx(path);
  const { vocabulary } = readJson(folder, "model.onnx.json");
  const heldOut = readTexts(fortunes, subjects).test;
  const [ids, offsets] = [[], [0]];
  for (const { text } of heldOut) {
    const words = text.toLowerCase().split(/[^\p{L}\p{N}]/u);
    ids.push(...words.map((word) => vocabulary.indexOf(word)).filter((id) => id >= 0));
    offsets.push(ids.length);
  }
  const { logits } = await runInOnnxRuntime(path, { ids: int32(ids), offsets: int32(offsets) });
  assert.equal(countRight(logits, heldOut), Math.round(printed * heldOut.length));
});

test("the example takes a folder's text files as classes, and texts without a known word", async (t) => {
  const lines = (word) => Array.from({ length: 20 }, (_, i) => `${word} ${word}${i}`);
  const folder = temporaryFolder(t, {
    "cats.txt": lines("purr").with(0, "...").with(4, "unheard").join("\n"),
    "dogs.txt": lines("bark").join("\r\n"),
    "index.dat": lines("\0").join("\n"),
  });
  assert.deepEqual(readTexts(folder, []).classes, ["cats.txt", "dogs.txt"]);
  assert.ok((await runExample(t, "train_text", folder)) >= 7 / 8);
});

test("the example explains missing texts", async (t) => {
  await assertExplains(/^usage: /, "train_text");
  await assertExplains(
    /lacks two classes.*apt install fortunes/s,
    "train_text",
    temporaryFolder(t),
  );
  await assertExplains(/Could not read.*missing/, "train_text", fortunes, "law", "missing");
});
