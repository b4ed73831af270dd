// Runs the examples on Fashion-MNIST, and has onnxruntime score the models that they write.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { imageFeeds, readFashionMnist } from "../../examples/lib/fashion_mnist.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { checkOnnx } from "../support/onnx_checker.mjs";
import { openInOnnxRuntime, withModel } from "./engines.mjs";
import { assertExplains, countRight, runExample } from "./training.mjs";

const folder = await hubFolders.train_images();
const heldOut = readFashionMnist(folder).test;

async function score({ run }) {
  let right = 0;
  for (let i = 0; i < heldOut.length; i += 500) {
    const batch = heldOut.slice(i, i + 500);
    const { logits } = await run({ images: { type: "float32", ...imageFeeds(batch).images } });
    right += countRight(logits, batch);
  }
  return right / heldOut.length;
}

for (const [example, least] of Object.entries({ train_selu: 0.87, train_cnn: 0.89 })) {
  test(`${example} reaches ${100 * least}% on the test set`, async (t) => {
    assert.equal(heldOut.length, 10_000);
    const path = join(temporaryFolder(t), "model.onnx");
    const printed = await runExample(t, example, folder, "--out", path);
    await checkOnnx(path);
    const scored = await withModel(openInOnnxRuntime, path, score);
    assert.ok(Math.min(printed, scored) >= least, `${printed}, and ${scored} in onnxruntime`);
    // A near tie may fall either way.
    assert.ok(Math.abs(printed - scored) < 3e-4, `${printed}, but ${scored} in onnxruntime`);
  });

  test(`${example} explains missing data, broken data and wrong options`, async (t) => {
    await assertExplains(/apt install dataset-fashion-mnist/, example, temporaryFolder(t));
    const broken = { "train-images-idx3-ubyte.gz": gzipSync("not an IDX file") };
    await assertExplains(/has no rows of 784 bytes/, example, temporaryFolder(t, broken));
    await assertExplains(/^usage: /, example, "--epochs", "0");
    await assertExplains(/--rate.*\nusage: /, example, "--rate", "1");
  });
}
