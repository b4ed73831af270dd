// The places where a case is measured.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { checkoutSite, isolation, openWorkbench } from "../scripts/lib/browser.mjs";
import { buildFolder, compile, configure } from "../scripts/lib/cmake.mjs";
import { onnxRuntimeNodeFolder } from "../scripts/lib/peers.mjs";
import { capture } from "../scripts/lib/process.mjs";
import { openRemotePage } from "../scripts/lib/remote_browser.mjs";
import { node } from "../scripts/lib/toolchain.mjs";
import { callInFreshNode } from "./fresh_node.mjs";

/**
 * @typedef {object} Task
 * @property {string} name The case.
 * @property {import("../tests/models/engines.mjs").Simd} simd
 * @property {number} threads
 * @property {number} rounds
 * @property {string} [otherBuild] The path of another checkout's dist folder, to race against.
 *
 * @typedef {object} Files
 * @property {Record<string, string>} models By name.
 * @property {string} [liteRt] Its folder, if it is to race.
 * @property {string} [otherBuild]
 *
 * @typedef {Task & Files} Request A model is at a path in Node. The other places are URLs, which end
 *   in "/" for a folder.
 *
 * @typedef {<Result>(module: string, name: string, task: Task, ...args: unknown[]) => Promise<Result>} Call
 *   Calls an export of a module of this folder, with the task's Request first.
 *
 * @typedef {object} Host
 * @property {string} title
 * @property {(task: Task) => Promise<Record<string, number>>} race
 * @property {Call} callFresh In a process or page of its own.
 * @property {() => Promise<void>} [close]
 */

/**
 * @param {string} program
 * @param {object} additions To each task.
 * @returns {Call}
 */
function callInNode(program, additions) {
  return (module, name, task, ...args) =>
    callInFreshNode(program, { module, name, args: [{ ...task, ...additions }, ...args] });
}

/** @param {string | undefined} folder */
const fileUrlOf = (folder) => folder && pathToFileURL(`${folder}/`).href;

/**
 * The files of a folder, by their URLs under `prefix`.
 * @param {string} prefix
 * @param {string | undefined} folder
 */
export function servedAt(prefix, folder) {
  if (folder === undefined) return {};
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return Object.fromEntries(files.map((file) => [prefix + file, join(folder, file)]));
}

/**
 * Where a page finds the files, and what must be served for that besides the models.
 * @param {Files} files
 */
function forPages({ models, liteRt, otherBuild }) {
  // The workbench's import map names the first of these too.
  const [liteRtUrl, otherBuildUrl] = ["/litert/", "/other-build/"];
  return {
    urls: {
      models: Object.fromEntries(Object.keys(models).map((name) => [name, `/models/${name}`])),
      liteRt: liteRt && liteRtUrl,
      otherBuild: otherBuild && otherBuildUrl,
    },
    served: { ...servedAt(liteRtUrl, liteRt), ...servedAt(otherBuildUrl, otherBuild) },
  };
}

/**
 * A browser without relaxed SIMD gets the other build, as its users do.
 * @param {"Firefox" | "WebKit"} browser
 * @param {Files} files
 * @param {string} wanted
 * @returns {Promise<Host>}
 */
async function otherBrowser(browser, files, wanted) {
  const { urls, served } = forPages(files);
  const open = () => openRemotePage(browser, checkoutSite(files.models, isolation, served));
  const first = await open();
  const simd = await first.call("/bench/speed.mjs", "buildFor", wanted).finally(first.close);
  /** @type {Call} */
  async function callFresh(module, name, task, ...args) {
    const page = await open();
    return page
      .call(`/bench/${module}`, name, { ...task, simd, ...urls }, ...args)
      .finally(page.close);
  }
  return {
    title: `${browser} ${first.version}, ${simd} build`,
    race: (task) => callFresh("speed.mjs", "measureSpeed", task),
    callFresh,
  };
}

/**
 * Each takes the paths of the files, and the name of the wasm build.
 * @type {Record<string, (files: Files, simd: string) => Promise<Host>>}
 */
export const hosts = {
  async node({ models, liteRt, otherBuild }, simd) {
    const program = await node(26);
    const urls = { liteRt: fileUrlOf(liteRt), otherBuild: fileUrlOf(otherBuild) };
    const callFresh = callInNode(program, { models, ...urls });
    return {
      title: `Node ${(await capture([program, "--version"])).trim().slice(1)}, ${simd} build`,
      race: (task) => callFresh("speed.mjs", "measureSpeed", task),
      callFresh,
    };
  },

  async chromium(files, simd) {
    const { urls, served } = forPages(files);
    const workbench = await openWorkbench(files.models, served);
    return {
      title: `Chromium ${workbench.version}, ${simd} build`,
      race: (task) => workbench.call("/bench/speed.mjs", "measureSpeed", { ...task, ...urls }),
      async callFresh(module, name, task, ...args) {
        const page = await workbench.openPage();
        try {
          return await page.call(`/bench/${module}`, name, { ...task, ...urls }, ...args);
        } finally {
          await page.close();
        }
      },
      close: workbench.close,
    };
  },

  firefox: (files, simd) => otherBrowser("Firefox", files, simd),
  webkit: (files, simd) => otherBrowser("WebKit", files, simd),

  async native({ models }) {
    await configure("native", { tests: true });
    await compile("native", "fourlane-harness");
    const harness = join(buildFolder("native"), "harness", "fourlane-harness");
    const peerFolder = await onnxRuntimeNodeFolder();
    const callFresh = callInNode(await node(26), { models, harness, peerFolder });
    return {
      title: "native, AVX2 build",
      race: (task) => callFresh("native_speed.mjs", "measureSpeed", task),
      callFresh,
    };
  },
};
