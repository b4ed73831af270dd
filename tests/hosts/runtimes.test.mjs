import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import * as esbuild from "esbuild";
import { runtimePrograms } from "../../scripts/lib/peers.mjs";
import { node } from "../../scripts/lib/toolchain.mjs";
import { blocksOf } from "../docs/blocks.mjs";
import { checkProbe, probeFeeds } from "../models/probe.mjs";
import { checkScript, createProject, scripts } from "../package/project.mjs";
import { startHost } from "../support/model_host.mjs";
import { versionedModel, versionedWeights } from "../support/versioned_model.mjs";

const programs = await runtimePrograms();
const project = await createProject();
const quiet = { DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1" };

const runtimes = {
  "Node 20": [await node(20)],
  "Node 26": [await node(26)],
  Bun: [join(programs, "bun")],
  Deno: [join(programs, "deno"), "run", "--allow-read", "--allow-sys"],
};

for (const [name, command] of Object.entries(runtimes)) {
  for (const script of scripts) {
    test(`${script} runs a model in ${name}`, { timeout: 60_000 }, () =>
      checkScript(project, script, command, quiet),
    );
  }
}

/**
 * Returns the URL of a worker with this code, which can fetch only `files`.
 * @param {import("node:test").TestContext} t
 * @param {string} date
 * @param {string} code
 * @param {Record<string, Uint8Array>} files
 */
async function startWorkerd(t, date, code, files = {}) {
  const modelHost = new URL((await startHost(t, files)).url).host;
  // As wrangler does: one script, and a module for each file that it imports.
  const folder = join(project, "public");
  await writeFile(join(folder, "worker.js"), code);
  await esbuild.build({
    entryPoints: [join(folder, "worker.js")],
    outfile: join(folder, "bundle.js"),
    bundle: true,
    format: "esm",
    external: ["fourlane/fourlane.wasm"],
    loader: { ".onnx": "binary" },
  });
  await cp(
    join(project, "node_modules/fourlane/dist/fourlane.wasm"),
    join(folder, "fourlane.wasm"),
  );
  await writeFile(
    join(folder, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [(name = "models", external = (address = "${modelHost}", http = ())),
        (name = "main", worker = (
          globalOutbound = "models",
          compatibilityDate = "${date}",
          modules = [
            (name = "bundle.js", esModule = embed "bundle.js"),
            (name = "fourlane/fourlane.wasm", wasm = embed "fourlane.wasm")]))],
        sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")]);`,
  );
  const server = spawn(join(programs, "workerd"), ["serve", "config.capnp", "--control-fd=1"], {
    cwd: folder,
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => server.kill());
  const { port } = JSON.parse((await once(server.stdout, "data"))[0]);
  return `http://127.0.0.1:${port}`;
}

const downloadingWorker = `
  import { init } from "fourlane";
  import wasm from "fourlane/fourlane.wasm";
  export default {
    async fetch() {
      let opened = 0;
      const disk = globalThis.process?.getBuiltinModule?.("node:fs");
      if (disk) disk.openSync = () => opened++;
      const model = await (await init({ wasm })).load("http://models/m.onnx");
      return Response.json({ last: model.run({ iterations: 1 }).y.data.at(-1), opened });
    },
  };`;

for (const date of ["2024-09-01", "2026-12-01"]) {
  test(`workerd runs a model from a precompiled module, as of ${date}`, {
    timeout: 60_000,
  }, async (t) => {
    const url = await startWorkerd(t, date, blocksOf("docs/environments.md", "js")[0]);
    const response = await fetch(url, { method: "POST", body: probeFeeds });
    await checkProbe((await response.json()).stateN);
  });

  test(`workerd downloads a large model without a temporary file, as of ${date}`, {
    timeout: 60_000,
  }, async (t) => {
    const files = { "/m.onnx": versionedModel(1, 5e6), "/w.bin": versionedWeights(2, 5e6) };
    const response = await fetch(await startWorkerd(t, date, downloadingWorker, files));
    assert.deepEqual(await response.json(), { last: 2, opened: 0 });
  });
}
