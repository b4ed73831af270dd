// The project of docs/images.md, with the packed package.
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as vite from "vite";
import { chromiumOptions } from "../../scripts/lib/browser.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { blocksOf } from "../docs/blocks.mjs";

export const guide = "docs/images.md";

/** `edit` changes the guide's script. */
export async function writeGuidePage(project, edit = (code) => code) {
  await writeFile(join(project, "index.html"), blocksOf(guide, "html")[0]);
  await writeFile(join(project, "main.js"), edit(blocksOf(guide, "js")[0]));
}

export const writeCameraPage = (project) =>
  cp(join(root, "examples", "camera"), project, { recursive: true });

/** Builds the project and serves it until the test ends. Returns its URL. */
export async function serveBuild(t, project) {
  await vite.build({ root: project, logLevel: "warn" });
  const server = await serve({ folder: join(project, "dist") });
  t.after(server.close);
  return server.url;
}

/** Opens a page in a Chromium of its own, until the test ends. */
export async function openPage(t, url, ...flags) {
  const { chromium } = await import("playwright-core");
  const options = await chromiumOptions();
  const browser = await chromium.launch({ ...options, args: [...options.args, ...flags] });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}

/** Picks a file in the guide's page, and returns the answer. */
export async function answerTo(page, file) {
  await page.locator("output").evaluate((output) => output.replaceChildren());
  await page.locator("input").setInputFiles(file);
  return page.locator("output:not(:empty)").innerText({ timeout: 120_000 });
}
