// The page of docs/images.md on real photographs, against transformers' own preprocessing.
import assert from "node:assert/strict";
import { copyFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders, hubPython } from "../../scripts/lib/hub_models.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { blocksOf, textOf } from "../docs/blocks.mjs";
import { answerTo, guide, openPage, serveBuild, writeGuidePage } from "../image/site.mjs";
import { createProject } from "../package/project.mjs";
import { readTask } from "./exported.mjs";

const photos = await hubFolders.photos();

async function checkAnswers(t, project, answers) {
  const page = await openPage(t, await serveBuild(t, project));
  for (const [file, expected] of Object.entries(answers)) {
    const [label, score] = (await answerTo(page, join(photos, file))).split(": ");
    t.diagnostic(`${file}: ${label}, ${score} against ${expected.score.toFixed(4)}`);
    assert.equal(label, expected.label);
    assert.ok(Math.abs(score - expected.score) <= 0.02, file);
  }
}

test("ResNet-50, exported as the guide says, gives Python's classes and scores", async (t) => {
  const project = await createProject();
  await capture([await hubPython(), "-c", blocksOf(guide, "python")[0]], { cwd: project });
  await writeGuidePage(project);
  await checkAnswers(t, project, readTask(photos).resnet);
});

test("ViT does too, with the options that the guide lists for it", async (t) => {
  const [project, vit] = [await createProject(), await hubFolders.vit()];
  await copyFile(join(vit, "torchscript", "model.onnx"), join(project, "public", "vit.onnx"));
  await writeFile(join(project, "public", "labels.json"), JSON.stringify(readTask(vit).labels));
  const [, options] = /^\| ViT +\| `(.*)`/m.exec(textOf(guide));
  await writeGuidePage(project, (code) =>
    code.replace("resnet-50", "vit").replace(/(?<=preprocessing = ).*/, options),
  );
  await checkAnswers(t, project, readTask(photos).vit);
});
