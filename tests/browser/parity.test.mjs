import { after, test } from "node:test";
import { openWorkbench } from "../../scripts/lib/browser.mjs";
import { modelNames, modelPaths } from "../../scripts/lib/models.mjs";

const page = await openWorkbench(await modelPaths(modelNames));
after(() => page.close());

const urls = Object.fromEntries(modelNames.map((name) => [name, `/models/${name}`]));

for (const name of modelNames) {
  test(`${name} agrees with onnxruntime-web in Chromium`, async (t) => {
    const module = "/tests/models/parity.mjs";
    t.diagnostic(await page.call(module, "checkParity", name, urls));
    t.diagnostic(await page.call(module, "checkParity", name, urls, undefined, 2));
  });
}
