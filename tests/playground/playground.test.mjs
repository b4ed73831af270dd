// Search and Train as static files, and the views but for Chat from Vite's server.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { load } from "fourlane";
import { int8MiniLmFolder, miniLmFolder } from "../../scripts/lib/models.mjs";
import {
  isInSight,
  overlapsOf,
  phone,
  photograph,
  press,
  shows,
  startPlayground,
} from "./pages.mjs";

// First, since the test's hub then takes the place of the real one.
const miniLm = await int8MiniLmFolder();
await miniLmFolder();
const { hub, open, gpuBrowser, developmentUrl } = await startPlayground("views");
const onHub = "/Xenova/all-MiniLM-L6-v2/resolve/main/";
const openHub = () => {
  hub.folders[onHub] = miniLm;
};

test("search explains a failed download, ranks as you type, and keeps its model", async (t) => {
  const page = await open(t, "search");
  await shows(page, "search-error", /Could not read/);
  openHub();
  await press(page, "Try again");
  const best = page.locator("#matches li").first();
  await best.filter({ hasText: "Knead the dough" }).waitFor();
  assert.equal(await page.locator("#search-bar").evaluate((bar) => bar.value), 1);
  await page.locator("#query").clear();
  await page.locator("#query").pressSequentially("will I need an umbrella");
  await best.filter({ hasText: "Heavy rain" }).waitFor();
  await photograph(page, "search");

  hub.sent.length = 0;
  delete hub.folders[onHub];
  await page.context().route(`${hub.url}/**`, (route) => route.abort());
  await page.reload();
  await best.filter({ hasText: "Heavy rain" }).waitFor();
  await page.locator("#text").fill("The <b>violin</b> was out of tune. Taxes are due in April.");
  await page.locator("#query").fill("music");
  await best.filter({ hasText: "<b>violin</b>" }).waitFor();
  assert.deepEqual(hub.sent, []);
});

test("search finds whole sentences in prose, lists and other scripts, also after a reload", async (t) => {
  openHub();
  const page = await open(t, "search");
  async function sentencesOf(text) {
    await page.locator("#text").fill(text);
    await shows(page, "matches", /\p{L}{3}/u.exec(text)[0]);
    await shows(page, "search-status", "Searched");
    return (await page.locator("#matches span").allTextContents()).sort();
  }
  const notes = "Shopping\n- eggs, e.g. brown\n  or white ones\n2. Call Mr. Lee\n\nmilk\nbread";
  assert.deepEqual(await sentencesOf(notes), [
    "Call Mr. Lee",
    "Shopping",
    "bread",
    "eggs, e.g. brown or white ones",
    "milk",
  ]);
  assert.deepEqual(
    await sentencesOf("今天天气很好，我们一起去\n公园吧。你来吗？\n\nयह घर है। वह पेड़ है।"),
    ["यह घर है।", "वह पेड़ है।", "今天天气很好，我们一起去公园吧。", "你来吗？"],
  );
  const prose = `A Study

Dr. Watson had returned from the campaign in
Afghanistan with a bullet in his shoulder. Mrs.
Hudson let rooms at No. 221 for 3.50 a week. Mr. S.
Holmes played the violin until 2 a.m. on most
nights.`;
  await page.locator("#query").fill("a doctor injured in the war");
  assert.equal((await sentencesOf(prose)).length, 4);

  await page.reload();
  await shows(page, "search-status", "Searched 4 sentences");
  assert.equal(await page.locator("#text").inputValue(), prose);
  assert.equal(
    await page.locator("#matches span").first().textContent(),
    "Dr. Watson had returned from the campaign in Afghanistan with a bullet in his shoulder.",
  );

  await page.locator("#text").evaluate((text) => {
    localStorage.setItem("ballast", "x".repeat(5 * 2 ** 20 - 2000));
    text.value = "Too long. ".repeat(500);
    text.dispatchEvent(new Event("input"));
  });
  await page.locator("#unkept").waitFor();
});

test("search recovers from wrong answers and a stall, in sight on a phone", async (t) => {
  openHub();
  const [tokenizer, model] = [`${onHub}tokenizer.json`, `${onHub}onnx/model_quantized.onnx`];
  const answer = (type, body) => (_, response) =>
    response
      .writeHead(200, { ...hub.headers, "content-type": type, "cache-control": "max-age=999" })
      .end(body);
  const busy = answer("application/json", '{"error":"busy"}');
  const portal = answer("text/html", "<!doctype html><title>Log in</title>");
  t.after(() => [tokenizer, model].map((path) => delete hub.routes[path]));

  hub.routes[tokenizer] = busy;
  const page = await open(t, "search", {
    viewport: phone,
    prepare: (page) => page.clock.install(),
  });
  await shows(page, "search-error", /tokenizer.json.*busy/);
  assert.ok((await isInSight(page, "search-error")) && (await isInSight(page, "retry")));
  hub.routes[tokenizer] = portal;
  await press(page, "Try again");
  await shows(page, "search-error", /tokenizer.json.*an HTML page/);
  delete hub.routes[tokenizer];

  hub.routes[model] = (_, response) => response.writeHead(200, hub.headers).write("\b");
  await press(page, "Try again");
  await shows(page, "search-bytes", /^1 byte/);
  await page.clock.fastForward(15_000);
  await shows(page, "search-bytes", "Nothing has come");
  await press(page, "Stop");
  for (const [route, message] of [
    [portal, /HTML page/],
    [busy, /JSON/],
  ]) {
    hub.routes[model] = route;
    await press(page, "Try again");
    await shows(page, "search-error", message);
  }
  delete hub.routes[model];
  await press(page, "Try again");
  await shows(page, "matches", "Knead");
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

test("training tells the truth while paused, and its points outlast a reload", async (t) => {
  const page = await open(t, "train");
  const downloads = [];
  page.on("download", (download) => downloads.push(download));
  const addPoint = async (kind, x) => {
    await page.getByLabel(kind).check();
    await page.locator("#plane").click({ position: { x, y: 100 } });
  };
  await shows(page, "train-status", "120 points");
  await press(page, "Clear");
  await press(page, "Download as ONNX");
  await shows(page, "exported", "not learned anything");
  await addPoint("Circle", 50);
  await addPoint("Square", 400);
  await shows(page, "progress", /Steps\d{2}.*Accuracy100%/);
  await press(page, "Pause");
  await addPoint("Square", 50);
  await shows(page, "progress", "Accuracy66%");
  await shows(page, "train-status", "Press Train");
  assert.deepEqual(downloads, []);
  await press(page, "Download as ONNX");
  await shows(page, "exported", "66% of the points");

  await page.reload();
  await shows(page, "train-status", /^3 points/);
});

test("on a phone, training's error is in sight, and the curve's labels are apart", async (t) => {
  async function prepare(page) {
    await page.context().route("**/*.wasm", (route) => route.abort());
    await page.addInitScript(() => {
      const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
      Object.assign(CanvasRenderingContext2D.prototype, {
        clearRect(...box) {
          this.canvas.labels = [];
          clearRect.apply(this, box);
        },
        fillText(text, x, y) {
          const size = this.measureText(text);
          const at = this.getTransform().transformPoint({ x, y });
          this.canvas.labels.push({
            left: at.x - size.actualBoundingBoxLeft,
            right: at.x + size.actualBoundingBoxRight,
            top: at.y - size.actualBoundingBoxAscent,
            bottom: at.y + size.actualBoundingBoxDescent,
          });
          fillText.call(this, text, x, y);
        },
      });
    });
  }
  const page = await open(t, "train", { viewport: phone, prepare });
  await shows(page, "train-error", "Press Restart");
  assert.ok(await isInSight(page, "train-error"));
  await page.context().unrouteAll();
  await press(page, "Restart");
  await shows(page, "progress", /Steps\d{3}/);
  const labels = await page.locator("#loss-chart").evaluate((canvas) => canvas.labels);
  assert.ok(labels.length > 3);
  assert.deepEqual(overlapsOf(labels), []);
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
