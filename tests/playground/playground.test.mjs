// The playground's views, but for Chat, as static files and from Vite's server.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { load } from "fourlane";
import { int8MiniLmFolder, miniLmFolder, modelPath } from "../../scripts/lib/models.mjs";
import { externalTable } from "../support/external_model.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { splitModel } from "../support/split_model.mjs";
import { photograph, press, shows, startPlayground, textOf } from "./pages.mjs";

// First, since the test's hub then takes the place of the real one.
const [miniLm, mobileNet] = [await int8MiniLmFolder(), await modelPath("mobilenet_v2")];
await miniLmFolder();
const { hub, open, gpuBrowser, developmentUrl } = await startPlayground("views");
const openHub = () => {
  hub.folders["/Xenova/all-MiniLM-L6-v2/resolve/main/"] = miniLm;
};
const file = (name, bytes) => ({ name, mimeType: "", buffer: Buffer.from(bytes) });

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
  await press(page, "Race onnxruntime-web");
  await shows(page, "verdict", /times as fast/);
  assert.ok(fetched.some((url) => /ort-.*wasm/.test(url)));
  const [, share] = /differs by (\S+) of its range/.exec(await textOf(page, "differences"));
  assert.ok(Number(share) < 1e-3);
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

test("external data can be added after its model", async (t) => {
  const page = await open(t, "model");
  const graph = writeOnnx({
    outputs: { y: ["float32"] },
    nodes: [{ op: "Neg", inputs: ["table"], outputs: ["y"] }],
  });
  const model = [...graph, ...externalTable("table", [2], "data/weights.bin")];
  await page.setInputFiles("#files", file("model.onnx", model));
  await shows(page, "model-error", /"data\/weights.bin". Add that/);
  await page.setInputFiles("#files", file("weights.bin", Float32Array.of(1, 2).buffer));
  await press(page, "Race onnxruntime-web");
  await shows(page, "differences", "the same");
  assert.match(await textOf(page, "results"), /-1.00 -2.00/);
});

async function runOn(page, device, button = "Run") {
  await page.locator("#stop").waitFor({ state: "hidden" });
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

test("search explains a failed download, ranks as you type, and keeps its model", async (t) => {
  const page = await open(t, "search");
  await shows(page, "search-error", /Could not (download|reach)/);
  openHub();
  await press(page, "Try again");
  const best = page.locator("#matches li").first();
  await best.filter({ hasText: "Knead the dough" }).waitFor();
  assert.equal(await page.locator("#download").evaluate((bar) => bar.value), 1);
  await page.locator("#query").clear();
  await page.locator("#query").pressSequentially("will I need an umbrella");
  await best.filter({ hasText: "Heavy rain" }).waitFor();
  await photograph(page, "search");

  hub.sent.length = 0;
  await page.reload();
  await shows(page, "search-status", "from the cache");
  await page.locator("#text").fill("The <b>violin</b> was out of tune. Taxes are due in April.");
  await page.locator("#query").fill("music");
  await best.filter({ hasText: "<b>violin</b>" }).waitFor();
  assert.deepEqual(hub.sent, []);
});

test("a network learns points from the mouse and the keyboard, and downloads as ONNX", async (t) => {
  const page = await open(t, "train");
  await shows(page, "progress", "Accuracy100%");
  await photograph(page, "train");

  await press(page, "Clear");
  await shows(page, "train-status", "at least two classes");
  await page.locator("#plane").click({ position: { x: 30, y: 30 } });
  const keys = ["2", ...Array(6).fill("ArrowRight"), "Enter", "3", ...Array(16).fill("ArrowDown")];
  for (const key of [...keys, "Enter"]) await page.keyboard.press(key);
  await shows(page, "train-status", "3 points");
  await shows(page, "progress", /Steps\d{3}Loss0\.00/);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    press(page, "Download as ONNX"),
  ]);
  const model = await load(readFileSync(await download.path()));
  const points = [
    [-0.8, 0.8],
    [0.6, 0],
    [0.6, -0.9],
  ];
  const { data } = model.run({ points }).probabilities;
  assert.deepEqual([...data].map(Math.round), [1, 0, 0, 0, 1, 0, 0, 0, 1]);
});

test("these views work from the development server", async (t) => {
  openHub();
  const page = await open(t, "", { url: await developmentUrl(t), browser: gpuBrowser });
  await press(page, "Try a sample");
  await shows(page, "results", "probabilities");
  await page.locator("#stop").waitFor({ state: "hidden" });
  await press(page, "Race onnxruntime-web");
  await shows(page, "verdict", /times as fast/);
  await page.locator("#stop").waitFor({ state: "hidden" });
  await page.getByLabel("Device").selectOption("GPU");
  await press(page, "Run");
  await shows(page, "device-taken", /webgpu.*No node stayed/);
  await page.getByRole("link", { name: "Search" }).click();
  await shows(page, "matches", "Knead");
  await page.getByRole("link", { name: "Train" }).click();
  await shows(page, "progress", /Steps\d{2}/);
});
