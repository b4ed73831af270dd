import { rm } from "node:fs/promises";
import { test } from "node:test";
import * as playwright from "playwright-core";
import { chromiumOptions } from "../../scripts/lib/browser.mjs";
import { newFolder } from "../../scripts/lib/packed.mjs";
import { checkProbe } from "../models/probe.mjs";
import { testPages } from "./pages.mjs";
import { createProject } from "./project.mjs";

const project = await createProject();

testPages("Chromium", project);

test("the service worker of a Manifest V3 extension runs a model", async (t) => {
  const { executablePath, args } = await chromiumOptions();
  const profile = await newFolder();
  const context = await playwright.chromium.launchPersistentContext(profile, {
    executablePath,
    args: [...args, `--disable-extensions-except=${project}`, `--load-extension=${project}`],
  });
  t.after(() => context.close().then(() => rm(profile, { recursive: true, force: true })));
  const worker = context.serviceWorkers()[0] ?? (await context.waitForEvent("serviceworker"));
  // The worker is announced before its script has run.
  const result = `(async () => {
    while (!globalThis.result) await new Promise((wake) => setTimeout(wake, 20));
    return result;
  })()`;
  await checkProbe(await worker.evaluate(result));
});
