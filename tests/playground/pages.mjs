// The playground in Chromium, with a hub of the test's own. Screenshots go to build/screenshots.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after } from "node:test";
import * as vite from "vite";
import { isolation, launchChromium } from "../../scripts/lib/browser.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { serve } from "../../scripts/lib/server.mjs";

const desktop = { width: 1150, height: 760 };

/** Its `folders` and `routes` may change later. `sent` lists the files that it has sent. */
async function startHub() {
  const [folders, routes, sent] = [{}, {}, []];
  const headers = { "access-control-allow-origin": "*" };
  const onFile = (path) => sent.push(path);
  const server = await serve({ folder: import.meta.dirname, folders, routes, headers, onFile });
  return { ...server, folders, routes, sent, headers };
}

/** Builds and serves it until the tests end. Test files run side by side, so each gives a `name`. */
export async function startPlayground(name) {
  const hub = await startHub();
  process.env.HF_ENDPOINT = hub.url;
  const home = join(root, "build", "playground-test", name);
  const config = { configFile: join(root, "playground", "vite.config.mjs"), logLevel: "warn" };
  await vite.build({ ...config, build: { outDir: home } });
  const site = await serve({ folder: home, folders: { "/deep/": home }, headers: isolation });
  // Without isolation, as on most hosts of static files, the clock is coarse.
  const plainSite = await serve({ folder: home });
  const plainBrowser = await launchChromium();
  const gpuBrowser = await launchChromium({ hasGpu: true });
  after(async () => {
    for (const browser of [plainBrowser, gpuBrowser]) await browser.close();
    for (const server of [hub, site, plainSite]) server.close();
  });

  async function open(
    t,
    view,
    {
      url = `${site.url}/deep/index.html`,
      browser = plainBrowser,
      viewport = desktop,
      prepare,
    } = {},
  ) {
    const page = await browser.newPage({ viewport });
    page.setDefaultTimeout(60_000);
    const crashes = [];
    page.on("pageerror", (error) => crashes.push(error));
    t.after(async () => {
      await page.close();
      assert.deepEqual(crashes, []);
    });
    await prepare?.(page);
    await page.goto(`${url}#${view}`);
    return page;
  }

  async function developmentUrl(t) {
    const cacheDir = join(root, "node_modules", `.vite-${name}`);
    const server = await vite.createServer({
      ...config,
      cacheDir,
      server: { host: "127.0.0.1", port: 0 },
    });
    t.after(() => server.close());
    return (await server.listen()).resolvedUrls.local[0];
  }

  return { hub, open, gpuBrowser, developmentUrl, plainUrl: `${plainSite.url}/` };
}

export const shows = (page, id, text) => page.locator(`#${id}`, { hasText: text }).waitFor();
export const textOf = (page, id) => page.locator(`#${id}`).textContent();
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

export const file = (name, bytes, mimeType = "") => ({
  name,
  mimeType,
  buffer: Buffer.from(bytes),
});
export const phone = { width: 390, height: 664 };

/** Whether all of an element is in the window, with nothing over its middle. */
export const isInSight = (page, id) =>
  page.locator(`#${id}`).evaluate((element) => {
    const { top, bottom, left, right } = element.getBoundingClientRect();
    const isInside = top >= 0 && left >= 0 && bottom <= innerHeight + 1 && right <= innerWidth;
    const foremost = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    return isInside && element.contains(foremost);
  });

/** The pairs of boxes that cover each other. */
export function overlapsOf(boxes) {
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return boxes.flatMap((a, i) =>
    boxes
      .slice(0, i)
      .filter((b) => meet(a, b))
      .map((b) => [a, b]),
  );
}

/** Also checks that nothing overflows a phone. */
export async function photograph(page, name) {
  const path = (form) => join(root, "build", "screenshots", `${name}${form}.png`);
  await page.screenshot({ path: path(""), fullPage: true });
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 360, height: 740 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= 360);
  await page.screenshot({ path: path("-phone-dark"), fullPage: true });
}
