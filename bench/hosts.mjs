// The places where a race runs.
import { openWorkbench } from "../scripts/lib/browser.mjs";
import { capture } from "../scripts/lib/process.mjs";
import { node } from "../scripts/lib/toolchain.mjs";

/**
 * @typedef {Omit<import("./measure.mjs").Request, "models">} Request
 *
 * @typedef {object} Host
 * @property {string} title
 * @property {(request: Request) => Promise<Record<string, number>>} measure
 * @property {() => Promise<void>} [close]
 */

/**
 * Each takes the paths of the models, by name.
 * @type {Record<string, (models: Record<string, string>) => Promise<Host>>}
 */
export const hosts = {
  async node(models) {
    const program = await node(26);
    return {
      title: `Node ${(await capture([program, "--version"])).trim().slice(1)}`,
      async measure(request) {
        const argument = JSON.stringify({ ...request, models });
        const printed = await capture([program, "bench/node_host.mjs", argument]);
        // A peer may print something of its own first.
        return JSON.parse(printed.trimEnd().split("\n").at(-1) ?? "");
      },
    };
  },

  async chromium(paths) {
    const page = await openWorkbench(paths);
    const models = Object.fromEntries(Object.keys(paths).map((name) => [name, `/models/${name}`]));
    return {
      title: `Chromium ${page.version}`,
      measure: (request) => page.call("/bench/measure.mjs", "measure", { ...request, models }),
      close: page.close,
    };
  },
};
