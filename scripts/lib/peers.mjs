// Gets the engines and runtimes that only the benchmark and the slow tests run, each into a folder of the cache.
import { mkdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { cachedFolder } from "./cache.mjs";
import { runLogged } from "./log.mjs";
import { npmFolder, sha256Of } from "./npm_folder.mjs";
import { install } from "./packed.mjs";
import { cache, root } from "./paths.mjs";
import { tensorFlow } from "./toolchain.mjs";

export const peerVersions = {
  liteRt: "2.5.3",
  llamaCppPython: "0.3.36",
  onnxRuntimeNode: "1.31.1",
  transformers: "4.3.2",
};

/**
 * Returns a folder whose node_modules holds the packages, so that they find each other.
 * @param {string} name
 * @param {string} version
 * @param {Record<string, string>} checksums By package.
 */
async function folderWithPackages(name, version, checksums) {
  for (const [each, sha256] of Object.entries(checksums)) {
    await npmFolder(join("peers", name, "node_modules", each), `${each}@${version}`, sha256);
  }
  return join(cache, "peers", name);
}

/** Holds LiteRT.js in node_modules, and what export_tflite.py writes in mobilenet_v2. */
export async function liteRtFolder() {
  const script = join(root, "scripts", "export_tflite.py");
  const recipe = sha256Of(await readFile(script));
  await cachedFolder(join("peers", "litert", "mobilenet_v2"), recipe, async (to) => {
    await mkdir(to);
    const env = { KERAS_BACKEND: "tensorflow", KERAS_HOME: join(cache, "keras") };
    await runLogged([await tensorFlow(), script, to], { env });
  });
  return folderWithPackages("litert", peerVersions.liteRt, {
    "@litertjs/core": "a97660833e9e7e1063c95e12016718881240b14f7438728a2f62785e912d30fd",
    "@litertjs/wasm-utils": "ce2a1f8379c067be49e59752e5a7f40db6be09f6e497f0f11e59f17b515366a7",
  });
}

/** The tarball has the CPU's libraries. Its other dependencies serve only its install script. */
export function onnxRuntimeNodeFolder() {
  return folderWithPackages("onnxruntime-node", peerVersions.onnxRuntimeNode, {
    "onnxruntime-node": "d7a3de2b1bba92614abc74af909cc0ba4f4dd5347735418794edeb58cfef2d22",
    "onnxruntime-common": "967acac0c2a22122461e526aeda07305da7289d94f276920d8a6919483f07bfc",
  });
}

/**
 * @param {string} folder What onnxRuntimeNodeFolder() gives.
 * @returns {typeof import("onnxruntime-web")} onnxruntime-node, whose interface is the same.
 */
export function requireOnnxRuntime(folder) {
  // Its native library reports to its makers unless this is set before it starts.
  process.env.ORT_DISABLE_TELEMETRY = "1";
  return createRequire(join(folder, "index.js"))("onnxruntime-node");
}

/** @param {string} name @param {Record<string, string>} dependencies @param {string[]} flags */
function installedFolder(name, dependencies, ...flags) {
  return cachedFolder(join("peers", name), JSON.stringify(dependencies), async (to) => {
    await mkdir(to);
    await install(to, { dependencies }, ...flags);
  });
}

/** Holds transformers.js. The script of its onnxruntime-node would fetch libraries for a GPU. */
export function transformersFolder() {
  const dependencies = { "@huggingface/transformers": peerVersions.transformers };
  return installedFolder("transformers", dependencies, "--ignore-scripts");
}

/** It reads local folders only. @param {string} folder What transformersFolder() gives. */
export function requireTransformers(folder) {
  // As in requireOnnxRuntime.
  process.env.ORT_DISABLE_TELEMETRY = "1";
  const library = createRequire(join(folder, "index.js"))("@huggingface/transformers");
  library.env.allowRemoteModels = false;
  return library;
}

/** Bun, Deno and workerd, as their makers publish them. Returns the folder of programs. */
export async function runtimePrograms() {
  const dependencies = { bun: "1.5.0", deno: "2.9.6", workerd: "1.20261211.1" };
  return join(await installedFolder("runtimes", dependencies), "node_modules", ".bin");
}
