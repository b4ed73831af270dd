// The view of the user's own model.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { modelPath } from "../../scripts/lib/models.mjs";
import { appending, node, oneNode, scoring } from "../support/container_models.mjs";
import { externalTable } from "../support/external_model.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { splitModel } from "../support/split_model.mjs";
import {
  file,
  isInSight,
  overlapsOf,
  phone,
  photograph,
  press,
  shows,
  startPlayground,
  textOf,
} from "./pages.mjs";

const mobileNet = await modelPath("mobilenet_v2");
const { open, gpuBrowser, plainUrl } = await startPlayground("model");
const idle = (page) => page.locator("#stop").waitFor({ state: "hidden" });
const rowsOf = (page, id) => page.locator(`#${id} li`).allTextContents();

async function give(page, ...files) {
  await page.setInputFiles("#files", files);
  await idle(page);
}

async function finish(page, button) {
  await press(page, button);
  await idle(page);
}

test("a real model is described, run and raced, and only then is the peer fetched", async (t) => {
  const page = await open(t, "model");
  const fetched = [];
  page.context().on("request", (request) => fetched.push(request.url()));
  await page.setInputFiles("#files", mobileNet);
  await shows(page, "operators", /Conv 52/);
  assert.match(await textOf(page, "inputs"), /input.*float32 \[batch, 3, 224, 224\]/);
  await page.getByLabel("batch").fill("2");
  await page.keyboard.press("Enter");
  await shows(page, "results", /float32 \[2, 1000\]/);
  assert.match(await textOf(page, "figures"), /Load\d.*Each run\d.*Memory\d.*MB/);
  assert.match(await page.locator("#time-chart").getAttribute("aria-label"), /Conv/);
  assert.ok(!fetched.some((url) => /ort-|peer/.test(url)));

  await page.getByLabel("batch").fill("1");
  assert.ok(await page.locator("#outdated").isVisible());
  await press(page, "Race onnxruntime-web");
  await shows(page, "verdict", /times as fast/);
  assert.ok(fetched.some((url) => /ort-.*wasm/.test(url)));
  const [, share] = /differs by (\S+) of its range/.exec(await textOf(page, "differences"));
  assert.ok(Number(share) < 1e-3);
  assert.equal(await textOf(page, "agreement"), "The outputs agree, but for rounding.");
  await photograph(page, "model");
});

test("names stay text, and what is unsupported or no model is said in words", async (t) => {
  const page = await open(t, "model");
  const name = "<img src=x onerror=alert(1)>";
  const nodes = [{ op: name, inputs: [name], outputs: ["y"] }];
  const odd = writeOnnx({
    inputs: { [name]: ["float32", [name]] },
    outputs: { y: ["float32"] },
    nodes,
  });
  await page.setInputFiles("#files", file(`${name}.onnx`, odd));
  await shows(page, "model-error", `Fourlane lacks: operator ${name}`);
  assert.equal(await textOf(page, "operators"), `${name} 1 unsupported`);
  assert.equal(await page.locator("main img").count(), 0);
  assert.ok(await page.locator("#run").isHidden());
  await photograph(page, "unsupported");

  const dataTransfer = await page.evaluateHandle(() => {
    const dropped = new DataTransfer();
    dropped.items.add(new File(["version https://git-lfs.github.com/spec/v1"], "model.onnx"));
    return dropped;
  });
  await page.dispatchEvent("#drop", "drop", { dataTransfer });
  await shows(page, "model-error", "Git LFS pointer");
  assert.ok(await page.locator("#found").isHidden());
});

const table = Float32Array.of(1, 2).buffer;
const negatedTable = Uint8Array.from([
  ...writeOnnx({ outputs: { y: ["float32"] }, nodes: [node("Neg", "table", "y")] }),
  ...externalTable("table", [2], "data/weights.bin"),
]);

test("external data can be added after its model", async (t) => {
  const page = await open(t, "model");
  await page.setInputFiles("#files", file("model.onnx", negatedTable));
  await shows(page, "model-error", /"data\/weights.bin". Add that/);
  await page.setInputFiles("#files", file("weights.bin", table));
  await press(page, "Race onnxruntime-web");
  await shows(page, "differences", "the same");
  assert.match(await textOf(page, "results"), /-1.00 -2.00/);
});

async function runOn(page, device, button = "Run") {
  await idle(page);
  await page.getByLabel("Device").selectOption(device);
  await press(page, button);
}

test("the GPU can be chosen, and the page says what stayed on the CPU", async (t) => {
  const page = await open(t, "model", { browser: gpuBrowser });
  const fetched = [];
  page.context().on("request", (request) => fetched.push(request.url()));
  const hasGpuScript = () => fetched.some((url) => /\/gpu[^/]*\.js$/.test(url));
  await page.setInputFiles("#files", file("split.onnx", splitModel()));
  await shows(page, "operators", "Det");
  await runOn(page, "cpu");
  await shows(page, "device-taken", "It ran on the CPU");
  assert.ok(!hasGpuScript());

  await runOn(page, "webgpu", "Race onnxruntime-web");
  await shows(page, "device-taken", /It ran on webgpu \(.+\)\. These nodes stayed on the CPU/);
  assert.match(await textOf(page, "placement"), /^Det × 1\w/);
  assert.ok(hasGpuScript() && (await page.locator("#time-chart").isHidden()));
  await shows(page, "verdict", "Only Fourlane ran on the GPU");
  await photograph(page, "gpu");

  await runOn(page, "cpu");
  await shows(page, "device-taken", "It ran on the CPU");
  assert.equal(await textOf(page, "placement"), "");
  assert.ok(await page.locator("#time-chart").isVisible());
});

test("a browser with no GPU says so, or takes the CPU", async (t) => {
  const page = await open(t, "model");
  await page.setInputFiles("#files", file("split.onnx", splitModel()));
  await shows(page, "operators", "Det");
  await runOn(page, "webgpu");
  await shows(page, "model-error", /GPU/);
  await runOn(page, "auto");
  await shows(page, "device-taken", "It ran on the CPU");
  assert.match(await page.locator("#time-chart").getAttribute("aria-label"), /Det/);
});

test("a run can be stopped, and another started", async (t) => {
  const page = await open(t, "model");
  await page.setInputFiles("#files", file("loop.onnx", loopModel));
  await page.getByLabel("Values of iterations").fill("99000000");
  await press(page, "Run");
  await press(page, "Stop");
  await shows(page, "model-status", "Stopped");
  await page.getByLabel("Values of iterations").fill("3");
  await press(page, "Run");
  await shows(page, "results", "3.00");
});

test("a stray file is named and refused, and a cut-short one can be replaced", async (t) => {
  const page = await open(t, "model");
  await give(page, file("model.onnx", negatedTable));
  await give(page, file("notes.txt", "Buy milk"));
  await shows(page, "model-error", /"notes.txt" is not this model's weights.*"data\/weights.bin"/);
  await give(page, file("weights.bin", table.slice(0, 5)));
  await shows(page, "model-error", "cut short");
  assert.ok(await page.locator("#run").isHidden());
  await give(page, file("weights.bin", table), file("README.md", "Hello"));
  assert.equal(await textOf(page, "model-status"), 'Not used: "README.md".');
  await give(page, file("notes.txt", "Buy milk"));
  await finish(page, "Run");
  assert.match(await textOf(page, "results"), /-1.00 -2.00/);

  await give(page, file("weights.bin", Float32Array.of(3, 4).buffer));
  await finish(page, "Run");
  assert.match(await textOf(page, "results"), /-3.00 -4.00/);
  await give(page, file("model.bin", loopModel));
  assert.equal(await textOf(page, "model-name"), "model.bin");
});

test("a model is loaded once, so a run no longer needs its files", async (t) => {
  const folder = temporaryFolder(t);
  const paths = ["model.onnx", "weights.bin"].map((name) => join(folder, name));
  writeFileSync(paths[0], negatedTable);
  writeFileSync(paths[1], new Uint8Array(table));
  const page = await open(t, "model");
  await give(page, ...paths);
  for (const path of paths) rmSync(path);
  await finish(page, "Run");
  assert.match(await textOf(page, "results"), /-1.00 -2.00/);
});

test("a tiny model is timed on a coarse clock, and a race has both times and a verdict", async (t) => {
  const page = await open(t, "model", { url: plainUrl });
  await give(page, file("tiny.onnx", oneNode("Neg", ["float32", [2]])));
  await finish(page, "Race onnxruntime-web");
  const [, microseconds] = /Each run([\d.]+) µs/.exec(await textOf(page, "figures"));
  assert.ok(Number(microseconds) > 0);
  const times = (await rowsOf(page, "race-chart")).join();
  assert.match(times, /^Fourlane[\d.]+ [µm]s,onnxruntime-web[\d.]+ [µm]s$/);
  assert.doesNotMatch(times, /0\.00 /);
  assert.equal(await textOf(page, "agreement"), "The outputs agree exactly.");

  await give(page, file("noise.onnx", oneNode("RandomUniformLike", ["float32", [64]])));
  await finish(page, "Race onnxruntime-web");
  assert.equal(await textOf(page, "agreement"), "The outputs do not agree.");
});

test("a free size starts as what is usual in its place, whatever its name", async (t) => {
  const page = await open(t, "model");
  const inputs = {
    planar: ["float32", ["N", 3, "H", "W"]],
    interleaved: ["uint8", [null, null, null, 3]],
    ids: ["int64", ["B", "T"]],
    audio: ["float32", ["B", "n"]],
    past_key: ["float32", ["B", 3, "past_length", 8]],
  };
  const nodes = [node("Neg", "planar", "y")];
  await give(page, file("sizes.onnx", writeOnnx({ inputs, outputs: { y: ["float32"] }, nodes })));
  await finish(page, "Run");
  assert.deepEqual((await textOf(page, "feeds")).match(/\[.*?\]/g), [
    "[1, 3, 224, 224]",
    "[1, 224, 224, 3]",
    "[1, 16]",
    "[1, 16000]",
    "[1, 3, 0, 8]",
  ]);
});

test("strings, maps and sequences go in and come out", async (t) => {
  const page = await open(t, "model");
  const upper = { case_change_action: "UPPER" };
  await give(page, file("text.onnx", oneNode("StringNormalizer", ["string", [1]], upper)));
  await page.getByLabel("Values of x").fill("héllo <b>");
  await finish(page, "Run");
  assert.equal(await textOf(page, "results"), 'ystring [1] "HÉLLO <B>"');

  const counts = writeOnnx({
    inputs: { x: ["float32", undefined, { keys: "string" }] },
    outputs: { y: ["float32"] },
    nodes: [node("ai.onnx.ml.DictVectorizer", "x", "y", { string_vocabulary: ["cat", "dog"] })],
  });
  await give(page, file("counts.onnx", counts));
  await page.getByLabel("Key in x").fill("dog");
  await finish(page, "Run");
  assert.match(await textOf(page, "results"), /\[1, 2\] 0.00 1.00$/);

  await give(page, file("list.onnx", appending("float32")));
  await finish(page, "Race onnxruntime-web");
  assert.match(await textOf(page, "results"), /longersequence of float32.*joinedfloat32 \[32\]/);
  await shows(page, "model-error", "only tensors as inputs");

  await give(page, file("scores.onnx", scoring(["cat", "dog"])));
  await page.getByLabel("x:0").fill("2");
  await finish(page, "Run");
  assert.match(await textOf(page, "results"), /maps from string to float32 \[\{"cat": .*"dog": /);
});

test("on a phone, a run's status and error are in sight, and no label is covered", async (t) => {
  const page = await open(t, "model", { viewport: phone });
  await give(page, file("loop.onnx", loopModel));
  await page.getByLabel("Values of iterations").fill("99000000");
  await press(page, "Run");
  assert.ok((await isInSight(page, "model-status")) && (await isInSight(page, "stop")));

  await give(page, mobileNet);
  await page.getByLabel("batch").fill("99999");
  await finish(page, "Run");
  await shows(page, "model-error", "too large");
  assert.ok(await isInSight(page, "model-error"));

  await finish(page, "Try a sample");
  const boxes = await page
    .locator("#time-chart li > *")
    .evaluateAll((labels) => labels.map((label) => label.getBoundingClientRect().toJSON()));
  assert.ok(boxes.length > 4 && boxes.every(({ right }) => right <= phone.width));
  assert.deepEqual(overlapsOf(boxes), []);
});

/** A PNG of 300 by 100 pixels: red, but for a blue square in its middle. */
async function flag(page) {
  const bytes = await page.evaluate(async () => {
    const context = new OffscreenCanvas(300, 100).getContext("2d");
    context.fillStyle = "#f00";
    context.fillRect(0, 0, 300, 100);
    context.fillStyle = "#00f";
    context.fillRect(100, 0, 100, 100);
    return [...new Uint8Array(await (await context.canvas.convertToBlob()).arrayBuffer())];
  });
  return file("flag.png", bytes, "image/png");
}

/** Its score for each class is the mean of one channel. */
const colourModel = (declaration, axes, metadata) =>
  writeOnnx({
    inputs: { image: declaration },
    outputs: { scores: ["float32"] },
    nodes: [
      node("Cast", "image", "floats", { to: 1 }),
      node("ReduceMean", "floats", "scores", { axes, keepdims: 0 }),
    ],
    metadata,
  });

test("a picture is prepared as chosen, and its classes get the metadata's names", async (t) => {
  const page = await open(t, "model");
  const names = `{0: 'red', 1: "<i>green's</i>", 2: 'blue'}`;
  await give(
    page,
    file("colours.onnx", colourModel(["float32", ["N", 3, "H", "W"]], [2, 3], { names })),
  );
  await page.getByLabel("W", { exact: true }).fill("300");
  await page.setInputFiles("#picture-file", await flag(page));
  await idle(page);
  // ImageNet's means and deviations make -2.118, -2.036 and 2.640 of blue.
  assert.match(await textOf(page, "results"), /-2.12 -2.04 2.64$/);
  assert.deepEqual(await rowsOf(page, "top-classes"), [
    "blue98.2%",
    "<i>green's</i>0.9%",
    "red0.8%",
  ]);
  await photograph(page, "picture");

  await page.getByLabel("Fit").selectOption("Stretch");
  await page.getByLabel("Pixel values").selectOption("0 to 1");
  await idle(page);
  assert.deepEqual((await rowsOf(page, "top-classes")).slice(0, 2), ["red66.7%", "blue33.3%"]);
  await page.getByLabel("Colour order").selectOption("BGR");
  await idle(page);
  assert.equal((await rowsOf(page, "top-classes"))[0], "blue66.7%");
  const corner = await page
    .locator("#seen")
    .evaluate((canvas) => [...canvas.getContext("2d").getImageData(0, 0, 1, 1).data]);
  assert.deepEqual(corner, [255, 0, 0, 255]);

  await give(page, file("broken.png", "no pixels", "image/png"));
  await shows(page, "model-error", '"broken.png" cannot be used');
  assert.ok(await page.locator("#top-classes").isHidden());
});

test("a picture may come with a model of bytes, and names from a file", async (t) => {
  const page = await open(t, "model");
  const picture = await flag(page);
  await give(page, file("bytes.onnx", colourModel(["uint8", [2, 20, 20, 3]], [1, 2])), picture);
  assert.equal((await rowsOf(page, "top-classes"))[0], "Class 2100.0%");
  await page.setInputFiles("#names-file", file("labels.txt", "red\ngreen\n"));
  await shows(page, "classes-note", "2 names for 3 classes");
  await page.setInputFiles("#names-file", file("labels.txt", "\ufeffred\r\ngreen\r\nblue\r\n"));
  await shows(page, "top-classes", /^blue100.0%red/);
  const config = JSON.stringify({ id2label: { 0: "rot", 1: "grün", 2: "blau" } });
  await page.setInputFiles("#names-file", file("config.json", config));
  await shows(page, "top-classes", /^blau100.0%/);

  await give(page, file("loop.onnx", loopModel));
  await give(page, picture);
  await shows(page, "model-error", "no input for one");
  assert.ok(await page.locator("#run").isVisible());
});
