// Measures how far a load raises the peak resident memory of a process.
import { once } from "node:events";
import { createReadStream, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { createGzip } from "node:zlib";
import { init } from "fourlane";
import { checkoutSite, launchChromium } from "../scripts/lib/browser.mjs";
import { serve } from "../scripts/lib/server.mjs";
import { node } from "../scripts/lib/toolchain.mjs";
import { callInFreshNode } from "./fresh_node.mjs";
import { modelCases } from "./model_cases.mjs";

/**
 * It needs a fresh process.
 * @param {string} source
 * @param {import("../tests/models/engines.mjs").Simd} simd
 */
export async function peakOfLoad(source, simd) {
  const engine = await init({ threads: 1, ...(simd === "simd128" && { simd }) });
  const before = process.memoryUsage.rss();
  await engine.load(source);
  return { growth: 1024 * process.resourceUsage().maxRSS - before, heap: engine.info.heapBytes };
}

/** Serves the file as it is, and at /gzip compressed and without a length. @param {string} path */
async function serveModel(path) {
  const server = createServer(({ url }, response) => {
    const file = createReadStream(path);
    if (url === "/gzip")
      file.pipe(createGzip({ level: 1 })).pipe(response.setHeader("content-encoding", "gzip"));
    else file.pipe(response.setHeader("content-length", statSync(path).size));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { server, url: `http://127.0.0.1:${port}` };
}

/**
 * The growth of the page's process while `fourlane/worker` loads a picked file. It needs Linux.
 * @param {string} path
 */
async function growthInChromium(path) {
  const [site, browser] = [await serve(checkoutSite({}, {})), await launchChromium()];
  try {
    const page = await browser.newPage();
    await page.goto(`${site.url}/scripts/lib/workbench.html`);
    await page.setContent('<input type="file">');
    await page.setInputFiles("input", path);
    const session = await browser.newBrowserCDPSession();
    const { processInfo } = await session.send("SystemInfo.getProcessInfo");
    const renderers = processInfo.filter(({ type }) => type === "renderer");
    /** @param {string} field */
    const bytesOf = (field) =>
      renderers
        .map(({ id }) => readFileSync(`/proc/${id}/status`, "utf8").split(`${field}:`)[1])
        .map((text) => 1024 * Number.parseInt(text, 10));
    const before = bytesOf("VmRSS");
    await page.evaluate(async (module) => {
      const { load } = await import(module);
      await load(document.querySelector("input")?.files?.[0], { threads: 1 });
    }, "/dist/worker.js");
    // The page's process is the one that grew most.
    return Math.max(...bytesOf("VmHWM").map((peak, i) => peak - before[i]));
  } finally {
    await browser.close();
    site.close();
  }
}

/**
 * Returns sizes in bytes: the file's, the heap's, and the growth for each source.
 * @param {import("./hosts.mjs").Request} request
 */
export async function measureLoads({ name, models, simd }) {
  const path = models[modelCases.find((each) => each.name === name)?.model ?? ""];
  const { server, url } = await serveModel(path);
  const sources = { Path: path, URL: url, "URL with gzip": `${url}/gzip` };
  /** @type {Record<string, number>} */
  const figures = { file: statSync(path).size };
  try {
    for (const major of /** @type {const} */ ([20, 26])) {
      const build = major === 20 ? "simd128" : simd;
      for (const [kind, source] of Object.entries(sources)) {
        const call = { module: "load_memory.mjs", name: "peakOfLoad", args: [source, build] };
        const { growth, heap } = await callInFreshNode(await node(major), call);
        Object.assign(figures, { heap, [`${kind}, Node ${major}`]: growth });
      }
    }
    if (process.platform === "linux")
      figures["File in a worker, Chromium"] = await growthInChromium(path);
    return figures;
  } finally {
    server.close();
  }
}
