// Drives the system's Chromium.
import { root } from "./paths.mjs";
import { serve } from "./server.mjs";
import { chromium } from "./system.mjs";

/** A policy that forbids eval, inline scripts and every other origin. */
export const strictPolicy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'";

/** The headers that make a page cross-origin isolated. */
export const isolation = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

/** With `hasGpu`, WebGPU has an adapter, which runs on the CPU if need be. */
export async function chromiumOptions({ hasGpu = false } = {}) {
  return {
    executablePath: await chromium(),
    args: [
      hasGpu ? "--enable-unsafe-webgpu" : "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      // A library's default CDN must fail, not answer.
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  };
}

/** @param {{ hasGpu?: boolean }} [options] */
export async function launchChromium(options) {
  const playwright = await import("playwright-core");
  return playwright.chromium.launch(await chromiumOptions(options));
}

/**
 * The checkout, and each model as /models/<name>.
 * @param {Record<string, string>} models Paths by name.
 * @param {Record<string, string>} headers
 * @param {Record<string, string>} [others] More files, by the path of their URL.
 */
export function checkoutSite(models, headers, others) {
  const files = Object.entries(models).map(([name, path]) => [`/models/${name}`, path]);
  return { folder: root, files: { ...Object.fromEntries(files), ...others }, headers };
}

/**
 * Opens a page in which modules of the checkout import packages by name, as they do in Node.
 * `openPage` opens another, which shares no cache with it.
 * @param {Record<string, string>} models Paths by name.
 * @param {Record<string, string>} [others] More files, by the path of their URL.
 */
export async function openWorkbench(models, others) {
  const browser = await launchChromium();
  // Without cross-origin isolation, the timer ticks only every 100 µs.
  const headers = isolation;
  const server = await serve(checkoutSite(models, headers, others));
  async function close() {
    await browser.close();
    server.close();
  }
  async function openPage() {
    const page = await browser.newPage();
    await page.goto(`${server.url}/scripts/lib/workbench.html`);
    if (!(await page.evaluate("crossOriginIsolated"))) throw new Error("the page is not isolated");
    return {
      /**
       * Calls an export of a module in the page.
       * @param {string} module
       * @param {string} name
       * @param {unknown[]} args
       */
      call: (module, name, ...args) =>
        page.evaluate(async ({ module, name, args }) => (await import(module))[name](...args), {
          module,
          name,
          args,
        }),
      close: () => page.close(),
    };
  }
  try {
    return { version: browser.version(), call: (await openPage()).call, openPage, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/**
 * Opens a page that writes JSON into its <output>. Returns that, and the wasm files it asked for.
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 */
export async function visit(browser, url) {
  const page = await browser.newPage();
  /** @type {string[]} */
  const wasmRequests = [];
  page.on("request", (request) => {
    const { pathname } = new URL(request.url());
    if (pathname.endsWith(".wasm")) wasmRequests.push(pathname);
  });
  /** @type {Promise<never>} */
  const crash = new Promise((_, reject) => page.on("pageerror", reject));
  const read = page.goto(url).then(() => page.locator("output:not(:empty)").innerText());
  try {
    return { result: JSON.parse(await Promise.race([read, crash])), wasmRequests };
  } finally {
    await page.close();
  }
}
