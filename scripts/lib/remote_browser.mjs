// Calls functions in a page of any browser. The page asks its server for work, so this needs no
// driver: Playwright cannot steer Debian's Firefox or WebKit, and Debian has no geckodriver.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { launchChromium } from "./browser.mjs";
import { Unavailable } from "./failure.mjs";
import { capture, which } from "./process.mjs";
import { serve } from "./server.mjs";
import { systemProgram } from "./system.mjs";

/** @typedef {{ version: string, close(): Promise<void> }} Started */

/**
 * Runs a browser with a home of its own, in a process group that can be ended whole.
 * @param {(home: string) => Promise<string[]>} prepare Gives the command.
 * @param {string} about Its answer to --version.
 * @returns {Promise<Started>}
 */
async function startProgram(prepare, about, env = {}) {
  const home = await mkdtemp(join(tmpdir(), "fourlane-browser-"));
  const [program, ...args] = await prepare(home);
  const child = spawn(program, args, {
    env: { ...process.env, ...env, HOME: home },
    stdio: "ignore",
    detached: true,
  });
  const exited = once(child, "exit");
  return {
    version: /\d+(\.\d+)+/.exec(about)?.[0] ?? "",
    async close() {
      if (child.pid && child.exitCode === null) process.kill(-child.pid);
      await exited;
      await rm(home, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** @param {URL} url @param {Parameters<typeof launchChromium>[0]} [options] */
async function startChromium(url, options) {
  const browser = await launchChromium(options);
  await (await browser.newPage()).goto(url.href);
  return { version: browser.version(), close: () => browser.close() };
}

/** @satisfies {Record<string, (url: URL) => Promise<Started>>} */
const browsers = {
  Chromium: (url) => startChromium(url),
  "Chromium with a GPU": (url) => startChromium(url, { hasGpu: true }),

  async Firefox(url) {
    const program = await systemProgram("firefox-esr", "firefox-esr", "firefox");
    // Its own traffic, for updates and the like, ends at our server.
    const settings = {
      "network.proxy.type": 1,
      "network.proxy.http": url.hostname,
      "network.proxy.http_port": Number(url.port),
      "network.proxy.ssl": url.hostname,
      "network.proxy.ssl_port": Number(url.port),
      "network.proxy.allow_bypass": false,
      "network.proxy.failover_direct": false,
      "network.dns.disabled": true,
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
    };
    const lines = Object.entries(settings).map(
      (pair) => `user_pref(${JSON.stringify(pair).slice(1, -1)});`,
    );
    return startProgram(
      async (home) => {
        await writeFile(join(home, "user.js"), lines.join("\n"));
        return [program, "--headless", "--no-remote", "--profile", home, url.href];
      },
      await capture([program, "--version"]),
    );
  },

  async WebKit(url) {
    await systemProgram("webkit2gtk-driver", "WebKitWebDriver");
    await systemProgram("xauth", "xauth");
    const display = [await systemProgram("xvfb", "xvfb-run"), "--auto-servernum"];
    const program = which(
      ...readdirSync("/usr/lib").map((folder) => `/usr/lib/${folder}/webkit2gtk-4.1/MiniBrowser`),
    );
    if (!program) throw new Unavailable("WebKitGTK's MiniBrowser is not where Debian has it");
    return startProgram(
      async () => [...display, program, url.href],
      await capture([...display, program, "--version"]),
      // Unlike Safari, it has no shared memory by default, even on an isolated page.
      { JSC_useSharedArrayBuffer: "1" },
    );
  },
};

/** @param {keyof typeof browsers} browser @param {import("./server.mjs").Site} site */
export async function openRemotePage(browser, site, timeout = 300_000) {
  /** @type {{ call: object, isSent?: boolean, settle(answer: any): void } | undefined} */
  let open;
  let wake = () => {};
  /** @type {import("node:http").RequestListener} */
  async function next(request, response) {
    const answer = await json(request);
    if (open?.isSent) open.settle(answer);
    if (!open) {
      await new Promise((resolve) => {
        wake = () => resolve(0);
        setTimeout(wake, 10_000).unref();
      });
    }
    if (open) open.isSent = true;
    response.end(JSON.stringify(open?.call ?? {}));
  }
  const server = await serve({
    ...site,
    folders: { ...site.folders, "/remote/": import.meta.dirname },
    routes: { ...site.routes, "/remote/next": next },
  });
  const started = await browsers[browser](
    new URL("/remote/workbench.html?remote", server.url),
  ).catch((error) => {
    server.close();
    throw error;
  });
  return {
    version: started.version,
    /**
     * Calls an export of a module in the page, one at a time. Both ways, values cross as JSON.
     * @param {string} module
     * @param {string} name
     * @param {unknown[]} args
     * @returns {Promise<any>}
     */
    call: (module, name, ...args) =>
      new Promise((resolve, reject) => {
        const timer = setTimeout(
          () => open?.settle({ error: `${name} did not answer in time` }),
          timeout,
        );
        open = {
          call: { module, name, args },
          settle({ result, error }) {
            open = undefined;
            clearTimeout(timer);
            if (error) reject(new Error(`in ${browser}: ${error}`));
            resolve(result);
          },
        };
        wake();
      }),
    async close() {
      await started.close();
      server.close();
    },
  };
}
