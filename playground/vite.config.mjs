import { join } from "node:path";
import { defineConfig } from "vite";
import { isolation } from "../scripts/lib/browser.mjs";
import { hubUrl } from "../scripts/lib/download.mjs";
import { root } from "../scripts/lib/paths.mjs";

export default defineConfig(() => ({
  root: import.meta.dirname,
  base: "./",
  cacheDir: join(root, "node_modules", ".vite"),
  define: { hubUrl: JSON.stringify(hubUrl()) },
  resolve: { alias: { fourlane: join(root, "dist", "core.js") } },
  worker: { format: /** @type {const} */ ("es") },
  build: { outDir: join(root, "build", "playground"), emptyOutDir: true },
  // One that Vite met only later, in a worker, would make it reload the page.
  optimizeDeps: {
    include: ["@huggingface/tokenizers", "chart.js", "comlink"],
    exclude: ["onnxruntime-web"],
  },
  server: {
    // An isolated page has a finer clock.
    headers: isolation,
    fs: { allow: ["playground", "dist", "web", "node_modules"].map((name) => join(root, name)) },
  },
  preview: { headers: isolation },
}));
