// Builds and serves a user's project as its bundler would.
import assert from "node:assert/strict";
import { join } from "node:path";
import { promisify } from "node:util";
import * as vite from "vite";
import webpack from "webpack";
import { isolation } from "../../scripts/lib/browser.mjs";

/** Returns its URL. @param {import("node:test").TestContext} t @param {string} root */
export async function developmentServer(t, root) {
  const address = { host: "127.0.0.1", port: 0, headers: isolation };
  const server = await vite.createServer({ root, logLevel: "warn", server: address });
  t.after(() => server.close());
  const { resolvedUrls } = await server.listen();
  assert.ok(resolvedUrls);
  return resolvedUrls.local[0];
}

/** Returns the folder of the build. @param {string} context */
export async function buildByWebpack(context) {
  const path = join(context, "by-webpack");
  const compiler = webpack({
    mode: "production",
    context,
    entry: "./main.js",
    output: { path },
    performance: false,
  });
  const { errors, warnings } = (await promisify(compiler.run.bind(compiler))())?.toJson() ?? {};
  assert.deepEqual([errors, warnings], [[], []]);
  return path;
}
