// Two projects with transformers.js and vad-web as they are published: one switched over as
// `fourlane switch` does it, and one left with onnxruntime.
import { existsSync } from "node:fs";
import { cp, mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isolation } from "../../scripts/lib/browser.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import {
  int8MiniLmFolder,
  miniLmFolder,
  sileroFolder,
  whisperFolder,
} from "../../scripts/lib/models.mjs";
import { newFolder, packInto } from "../../scripts/lib/packed.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { peerVersions } from "../../scripts/lib/peers.mjs";
import { capture, npm } from "../../scripts/lib/process.mjs";
import { openRemotePage } from "../../scripts/lib/remote_browser.mjs";
import { softwareGpuEnvironment } from "../../scripts/lib/software_gpu.mjs";

const libraries = {
  "@huggingface/transformers": peerVersions.transformers,
  "@ricky0123/vad-web": "0.0.31",
};
/** Only the switched project has it, and its results are held to those of the current version. */
const version2 = {
  dependencies: { ...libraries, "@xenova/transformers": "2.17.2" },
  // Its own release of sharp would download a binary from GitHub.
  overrides: { "@xenova/transformers": { sharp: "0.35.4" } },
};

export const spoken = ["Please close the window.", "The weather is cold today."];

/** At 16 kHz, with a silence around each sentence. */
async function speech() {
  // The import installs the program.
  const { speak } = await import("../hub/espeak.mjs");
  const silence = Array(16000).fill(0);
  const sentences = spoken.flatMap((text) => {
    const { samples, rate } = speak(text);
    const length = Math.floor((samples.length * 16000) / rate);
    return [
      ...Array.from({ length }, (_, i) => samples[Math.floor((i * rate) / 16000)]),
      ...silence,
    ];
  });
  return Float32Array.from([...silence, ...sentences]);
}

async function modelFolders() {
  await miniLmFolder();
  return {
    minilm: await int8MiniLmFolder(),
    smollm2: join(await hubFolders.smollm2(), "float_table"),
    whisper: await whisperFolder(),
    silero: await sileroFolder(),
  };
}

/** @param {"Fourlane" | "onnxruntime"} engine */
export async function libraryProject(engine) {
  const folder = await newFolder();
  const manifest = {
    private: true,
    type: "module",
    dependencies: libraries,
    ...(engine === "Fourlane" && version2),
  };
  await writeFile(join(folder, "package.json"), JSON.stringify(manifest));
  if (engine === "Fourlane") {
    const command = [
      process.execPath,
      join(root, "dist", "cli.js"),
      "switch",
      await packInto(folder),
    ];
    await capture(command, { cwd: folder });
  }
  // onnxruntime-node's script would fetch libraries for a GPU.
  await capture(npm("install", "--no-audit", "--no-fund", "--ignore-scripts"), { cwd: folder });
  await cp(join(import.meta.dirname, "fixtures"), folder, { recursive: true });
  await cp(join(root, "scripts", "lib", "gpu_calls.mjs"), join(folder, "gpu_calls.mjs"));
  await symlink(join(root, "node_modules", "webgpu"), join(folder, "node_modules", "webgpu"));
  await mkdir(join(folder, "models"));
  await writeFile(join(folder, "models", "speech"), await speech());
  for (const [name, target] of Object.entries(await modelFolders()))
    await symlink(target, join(folder, "models", name));

  /** Where a library's own onnxruntime-web is served. @param {string} library */
  const wasmOf = (library) => {
    const nested = `/node_modules/${library}/node_modules/onnxruntime-web/dist/`;
    return existsSync(folder + nested) ? nested : "/node_modules/onnxruntime-web/dist/";
  };
  /** @param {string[]} command @param {NodeJS.ProcessEnv} [env] */
  async function printedBy(command, env) {
    const printed = await capture([process.execPath, ...command], {
      cwd: folder,
      env: { ORT_DISABLE_TELEMETRY: "1", ...env },
    });
    return JSON.parse(printed.trimEnd().split("\n").at(-1) ?? "");
  }
  return {
    folder,
    /** @param {string} task */
    inNode: async (task, script = "tasks.js") =>
      (await printedBy(["main.js", task, script])).result,
    /** Calls a function of gpu_tasks.js in Node. @param {unknown[]} call Its name and arguments. */
    onDawn: async (...call) =>
      printedBy(["gpu_main.js", JSON.stringify(call)], await softwareGpuEnvironment()),
    /**
     * Builds a script of fixtures/ with Vite, and opens the result in Chromium.
     * @param {(path: string) => void} [onFile]
     * @param {{ hasGpu?: boolean, proxy?: boolean, script?: string }} [options]
     */
    async openPage(
      onFile,
      { hasGpu = false, proxy = false, script = hasGpu ? "gpu_tasks.js" : "tasks.js" } = {},
    ) {
      const vite = await import("vite");
      const rolldownOptions = {
        input: join(folder, script),
        preserveEntrySignatures: /** @type {const} */ ("strict"),
        output: { entryFileNames: script },
      };
      await vite.build({
        root: folder,
        base: "/dist/",
        logLevel: "error",
        // The project may have other pages open.
        build: { rolldownOptions, emptyOutDir: false },
      });
      const browser = hasGpu ? "Chromium with a GPU" : "Chromium";
      const page = await openRemotePage(browser, { folder, headers: isolation, onFile });
      const [peerWasm, vadWasm] = Object.keys(libraries).map(wasmOf);
      await page.call(`/dist/${script}`, "configure", {
        models: "/models/",
        peerWasm,
        vadWasm,
        proxy,
      });
      return {
        /** @param {string} task */
        perform: (task) => page.call(`/dist/${script}`, "perform", task),
        /** @param {string} name @param {unknown[]} args */
        call: (name, ...args) => page.call(`/dist/${script}`, name, ...args),
        close: page.close,
      };
    },
    remove: () => rm(folder, { recursive: true, force: true }),
  };
}
