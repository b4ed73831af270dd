import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { defineConfig } from "vite";
import { isolation } from "../scripts/lib/browser.mjs";
import { hubUrl } from "../scripts/lib/download.mjs";
import { cache, root } from "../scripts/lib/paths.mjs";

/** A language model on this machine: the one asked for, or one that `npm run test:models` left. */
function localChatModel() {
  const asked = process.env.FOURLANE_CHAT_MODEL;
  if (asked) {
    // npm runs a script in the root, wherever it was called from.
    const folder = resolve(process.env.INIT_CWD ?? "", asked);
    if (existsSync(join(folder, "config.json"))) return folder;
    throw new Error(
      `FOURLANE_CHAT_MODEL must name a model's folder, but ${folder} has no config.json`,
    );
  }
  const exported = join(cache, "models", "hub", "smollm2");
  return existsSync(join(exported, ".complete")) ? join(exported, "gqa") : undefined;
}

/** @param {string | undefined} chatFolder Served for the Chat view, in place of the hub's model. */
const configWith = (chatFolder) => ({
  root: import.meta.dirname,
  base: "./",
  cacheDir: join(root, "node_modules", ".vite"),
  // A missing file of a model must get a 404, not the page.
  appType: /** @type {const} */ ("mpa"),
  define: {
    hubUrl: JSON.stringify(hubUrl()),
    firstChatModel: JSON.stringify(
      chatFolder
        ? `/@fs${pathToFileURL(chatFolder).pathname}`
        : "HuggingFaceTB/SmolLM2-135M-Instruct",
    ),
  },
  resolve: {
    alias: {
      "fourlane/image": join(root, "dist", "image.js"),
      "fourlane/text": join(root, "dist", "text.js"),
      fourlane: join(root, "dist", "core.js"),
    },
  },
  worker: { format: /** @type {const} */ ("es") },
  build: { outDir: join(root, "build", "playground"), emptyOutDir: true },
  // One that Vite met only later, in a worker, would make it reload the page.
  optimizeDeps: {
    include: ["@huggingface/tokenizers", "chart.js", "comlink", "jsonc-parser"],
    exclude: ["onnxruntime-web", "sentencex-wasm"],
  },
  server: {
    // An isolated page has a finer clock.
    headers: isolation,
    fs: {
      allow: ["playground", "dist", "web", "examples", "node_modules"]
        .map((name) => join(root, name))
        .concat(chatFolder ?? []),
    },
  },
  preview: { headers: isolation },
});

// Only the development server reads other folders of this machine.
export default defineConfig(({ command }) =>
  configWith(command === "serve" ? localChatModel() : undefined),
);
