// The places where hosted.mjs runs.
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { openWorkbench } from "../../scripts/lib/browser.mjs";
import { servedAt } from "../hosts.mjs";

/**
 * @typedef {object} Files
 * @property {string} folder Fourlane's model, laid out as on the hub.
 * @property {string} [gguf] llama.cpp's model, if a build of it is to race.
 * @property {string} [wasm] The JavaScript module of llama.cpp's wasm build.
 * @property {string} [native] The program of its native build.
 *
 * @typedef {object} Host
 * @property {string} title
 * @property {Files} files As the host finds them.
 * @property {(name: string, ...args: unknown[]) => Promise<any>} call An export of hosted.mjs.
 * @property {() => Promise<void>} [close]
 */

/** @type {Record<string, (files: Files) => Promise<Host>>} */
export const chatHosts = {
  async node({ folder, gguf, wasm }) {
    const hosted = Object(await import("./hosted.mjs"));
    return {
      title: `Node ${process.versions.node}`,
      files: { folder, gguf, wasm: wasm && pathToFileURL(wasm).href },
      call: (name, ...args) => hosted[name](...args),
    };
  },

  async chromium({ folder, gguf, wasm }) {
    const served = { ...servedAt("/onnx/", folder), ...servedAt("/peer/", wasm && dirname(wasm)) };
    const { version, call, close } = await openWorkbench(gguf ? { gguf } : {}, served);
    return {
      title: `Chromium ${version}`,
      files: { folder: "/onnx/", gguf: "/models/gguf", wasm: wasm && "/peer/driver.mjs" },
      call: (name, ...args) => call("/bench/chat/hosted.mjs", name, ...args),
      close,
    };
  },
};
