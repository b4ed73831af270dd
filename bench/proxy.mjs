// Measures how long ResNet-50 stalls a page under env.wasm.proxy, from the packed package.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { isolation, launchChromium } from "../scripts/lib/browser.mjs";
import { hubFolders } from "../scripts/lib/hub_models.mjs";
import { install, newFolder, packInto } from "../scripts/lib/packed.mjs";
import { root } from "../scripts/lib/paths.mjs";
import { serve } from "../scripts/lib/server.mjs";
import { durationText } from "../web/tools/units.mjs";
import { markdownTable } from "./markdown.mjs";

const contenders = {
  Fourlane: { script: "/packed/index.js", proxy: true },
  "onnxruntime-web": { script: "/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs", proxy: true },
  "Fourlane without proxy": { script: "/packed/index.js", proxy: false },
};

const phases = ["loading", "running"];

/** Each figure is the worst of all rounds. @param {import("./hosts.mjs").Task} task */
export async function measureStalls({ name, rounds, threads }) {
  const project = await newFolder();
  await install(project, { dependencies: { fourlane: `file:${await packInto(project)}` } });
  const server = await serve({
    folder: root,
    folders: { "/packed/": join(project, "node_modules", "fourlane", "dist") },
    files: { "/model.onnx": join(await hubFolders.resnet(), "torchscript", "model.onnx") },
    headers: isolation,
  });
  const browser = await launchChromium();
  /** @type {Record<string, number>} */
  const figures = {};
  try {
    for (let round = 0; round < rounds; round++) {
      for (const [contender, settings] of Object.entries(contenders)) {
        const page = await browser.newPage();
        await page.goto(`${server.url}/scripts/lib/workbench.html`);
        const stalls = await page.evaluate(
          async ({ module, request }) => (await import(module)).longestStalls(request),
          {
            module: "/bench/proxy_page.mjs",
            request: { ...settings, threads, fromBytes: name.endsWith("bytes") },
          },
        );
        await page.close();
        for (const phase of phases) {
          const key = `${contender} ${phase}`;
          figures[key] = Math.max(figures[key] ?? 0, stalls[phase]);
        }
      }
    }
    return figures;
  } finally {
    await browser.close();
    server.close();
    await rm(project, { recursive: true });
  }
}

/** @param {import("./time_table.mjs").Result[]} results */
export function stallTable(results) {
  const names = Object.keys(contenders);
  const rows = results.flatMap(({ name, figures }) =>
    phases.map((phase) => [
      `${name}, ${phase}`,
      ...names.map((contender) => durationText(figures[`${contender} ${phase}`])),
    ]),
  );
  return markdownTable(["Longest stall", ...names], rows);
}
