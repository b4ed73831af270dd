// The page of docs/images.md and examples/camera. A model that names a picture's strongest channel
// stands for ResNet-50, on which tests/hub/photos.test.mjs runs the page.
import assert from "node:assert/strict";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import * as vite from "vite";
import { createProject } from "../../package/project.mjs";
import { writeOnnx } from "../../support/onnx_writer.mjs";
import { answerTo, openPage, serveBuild, writeCameraPage, writeGuidePage } from "../site.mjs";

const project = await createProject();
const model = writeOnnx({
  inputs: { pixel_values: ["float32", [1, 3, 224, 224]] },
  outputs: { logits: ["float32"] },
  nodes: [{ op: "GlobalAveragePool", inputs: ["pixel_values"], outputs: ["logits"] }],
});
await writeFile(join(project, "public", "resnet-50.onnx"), model);
await writeFile(join(project, "public", "labels.json"), '["red", "green", "blue"]');

test("the guide's page classifies a photo, in Vite's development server", async (t) => {
  await writeGuidePage(project);
  const address = { host: "127.0.0.1", port: 0 };
  // The project also holds other tests' pages.
  const optimizeDeps = { entries: "index.html" };
  const server = await vite.createServer({
    root: project,
    logLevel: "warn",
    server: address,
    optimizeDeps,
  });
  t.after(() => server.close());
  const page = await openPage(t, (await server.listen()).resolvedUrls.local[0]);
  await page.evaluate("document.documentElement.style.background = 'blue'");
  const photo = { name: "sky.jpg", mimeType: "image/jpeg" };
  const buffer = await page.screenshot({ type: "jpeg" });
  assert.match(await answerTo(page, { ...photo, buffer }), /^blue: 0\.98\d$/);
  assert.match(await answerTo(page, { ...photo, buffer: Buffer.from("no photo") }), /"sky\.jpg"/);
});

/** A film of a second of red and a second of blue, in YUV, for Chromium's fake camera. */
function film() {
  const area = 320 * 240;
  const frameOf = (yuv) => [
    Buffer.from("FRAME\n"),
    ...yuv.map((value, plane) => Buffer.alloc(plane === 0 ? area : area / 4, value)),
  ];
  const [red, blue] = [frameOf([81, 90, 240]), frameOf([41, 240, 110])];
  const frames = [red, blue].flatMap((frame) => Array(5).fill(frame).flat());
  return Buffer.concat([Buffer.from("YUV4MPEG2 W320 H240 F5:1 Ip A1:1 C420jpeg\n"), ...frames]);
}

test("the camera example follows what the camera sees, and can start again after a failure", async (t) => {
  await writeCameraPage(project);
  await writeFile(join(project, "camera.y4m"), film());
  const page = await openPage(
    t,
    await serveBuild(t, project),
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    `--use-file-for-fake-video-capture=${join(project, "camera.y4m")}`,
  );
  const shows = (hasText) => page.locator("output", { hasText }).waitFor();
  const served = join(project, "dist", "resnet-50.onnx");
  await rm(served);
  await page.click("button");
  await shows(/resnet-50\.onnx.*404|404.*resnet-50\.onnx/);
  await writeFile(served, model);
  await page.click("button");
  for (const colour of [/^red, 9\d%/, /^blue, 9\d%/, /^red/]) await shows(colour);
  await page.evaluate("document.querySelector('video').srcObject.getTracks()[0].stop()");
  await shows("The camera has stopped.");
});
