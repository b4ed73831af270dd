// What a page is told of a model that runs on its worker's GPU.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { checkoutSite, isolation, launchChromium } from "../../../scripts/lib/browser.mjs";
import { serve } from "../../../scripts/lib/server.mjs";
import { splitModel } from "../../support/split_model.mjs";

const browser = await launchChromium({ hasGpu: true });
const server = await serve(checkoutSite({}, isolation));
after(() => browser.close().then(server.close));

/** `run` gives its result or its error's code, and then the model's device and placement. */
async function openInWorker(t, device) {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`${server.url}/scripts/lib/workbench.html`);
  const model = await page.evaluateHandle(
    async ({ bytes, device }) => {
      const { load } = await import("/dist/worker.js");
      return load(Uint8Array.from(bytes), { device, threads: 1 });
    },
    { bytes: [...splitModel()], device },
  );
  return {
    run: () =>
      model.evaluate(async (model) => [
        await model.run({ x: [1, 2, 3, 4] }).then(
          ({ y }) => y.data[0],
          ({ code }) => code,
        ),
        model.device,
        model.placement.map(({ name }) => name),
      ]),
    loseDeviceInNextRun: () =>
      page.workers()[0].evaluate(() => {
        const { createCommandEncoder } = GPUDevice.prototype;
        GPUDevice.prototype.createCommandEncoder = function () {
          this.destroy();
          return createCommandEncoder.call(this);
        };
      }),
  };
}

test('with "auto", the device and the placement follow the model to the CPU', async (t) => {
  const { run, loseDeviceInNextRun } = await openInWorker(t, "auto");
  assert.deepEqual(await run(), [-2, "webgpu", ["det"]]);
  await loseDeviceInNextRun();
  assert.deepEqual(await run(), [-2, "cpu", []]);
});

test('with "webgpu", a lost device crosses as its error', async (t) => {
  const { run, loseDeviceInNextRun } = await openInWorker(t, "webgpu");
  await loseDeviceInNextRun();
  assert.deepEqual(await run(), ["deviceLost", "webgpu", ["det"]]);
});
