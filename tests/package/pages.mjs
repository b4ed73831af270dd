// What must work in every browser, from a page with a bare module script.
import assert from "node:assert/strict";
import { copyFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { isolation } from "../../scripts/lib/browser.mjs";
import { openRemotePage } from "../../scripts/lib/remote_browser.mjs";
import { checkProbe } from "../models/probe.mjs";
import { loopModel } from "../support/loop_model.mjs";

/** @param {Parameters<typeof openRemotePage>[0]} browser @param {string} folder */
export function testPages(browser, folder) {
  for (const isIsolated of [false, true]) {
    test(`${browser}, ${isIsolated ? "with" : "without"} isolation`, async (t) => {
      await writeFile(join(folder, "public", "loop.onnx"), loopModel);
      const files = {
        "/engine.bin": join(folder, "untyped"),
        "/page.wasm": join(folder, "bundled", "index.html"),
      };
      await copyFile(
        join(folder, "node_modules/fourlane/dist/fourlane.wasm"),
        files["/engine.bin"],
      );
      const page = await openRemotePage(
        browser,
        { folder, files, headers: isIsolated ? isolation : {} },
        60_000,
      );
      t.after(() => page.close());
      /** @param {string} name @param {unknown[]} args */
      const call = (name, ...args) => page.call("/page/scenarios.js", name, ...args);

      await t.test("a page runs a model", async () => {
        const { error, threads, state } = await call("onPage", { threads: 2 });
        assert.deepEqual([error, threads], [undefined, isIsolated ? 2 : 1]);
        await checkProbe(state);
      });
      await t.test("a worker runs one, takes buffers, and can be stopped", async () => {
        const { state, ...rest } = await call("inWorker");
        assert.deepEqual(rest, { left: 0, code: "aborted", count: 3 });
        await checkProbe(state);
      });
      await t.test("an AudioWorklet runs one in process()", async () => {
        await checkProbe((await call("inWorklet")).state);
      });
      await t.test("wasm of the wrong type loads, and a wrong file is explained", async () => {
        await checkProbe((await call("onPage", { wasm: "/engine.bin" })).state);
        assert.match(
          (await call("onPage", { wasm: "/absent.wasm" })).error,
          /^initFailed: .*status 404.*init\(\{ wasm \}\)/,
        );
        assert.match(
          (await call("onPage", { wasm: "/page.wasm" })).error,
          /^initFailed: .*Serve the package's wasm/,
        );
      });
    });
  }
}
