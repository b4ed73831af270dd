import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

/** @typedef {string | Uint8Array} Body */
/** @typedef {Body | number | import("./site.mjs").Answer | undefined} HostAnswer */

/** @param {Body} body */
export const sha256 = (body) => createHash("sha256").update(body).digest("hex");

/** The headers by which a host may tell the versions of a file apart. */
export const validators = {
  /** @param {Body} body */
  etag: (body) => ({ etag: `"${sha256(body)}"` }),
  /** A later version may have an earlier date, as after a rollback. @param {Body} body */
  lastModified: (body) => ({
    "last-modified": new Date(Number.parseInt(sha256(body).slice(0, 7), 16) * 1000).toUTCString(),
  }),
  none: () => ({}),
};

/**
 * A server of files, until the test ends. Other origins may read it, but it exposes no header and
 * refuses a preflight. `files` is by path, and may change later. While `fault` is set, that is the
 * answer to everything.
 * @param {import("node:test").TestContext} t
 * @param {Record<string, HostAnswer>} files
 * @param {(body: Body) => Record<string, string>} validate
 */
export async function startHost(t, files, validate = validators.etag) {
  /** @type {string[]} */
  const sent = [];
  const server = createServer(({ url = "", method, headers }, response) => {
    const path = url.split("?")[0];
    const answer = host.refused.includes(`${method}`) ? 403 : (host.fault ?? files[path] ?? 404);
    response.setHeader("access-control-allow-origin", "*").setHeader("cache-control", "no-store");
    if (typeof answer === "function") return void answer(response);
    if (typeof answer === "number") return void response.writeHead(answer).end();
    const version = validate(answer);
    if (version.etag && headers["if-none-match"] === version.etag)
      return void response.writeHead(304, version).end();
    if (method === "GET") sent.push(path);
    response.writeHead(200, { ...version, "content-length": Buffer.byteLength(answer) });
    response.end(answer);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const host = {
    url: `http://127.0.0.1:${port}`,
    files,
    /** @type {HostAnswer} */
    fault: undefined,
    refused: ["OPTIONS"],
    /** The paths whose bodies have been sent since the last call. */
    downloads: () => sent.splice(0).sort(),
  };
  return host;
}

/** @type {import("./site.mjs").Answer} */
export const hangUp = (response) => response.destroy();

/** Ways in which a download goes wrong. @type {Record<string, HostAnswer>} */
export const faults = {
  "no network": hangUp,
  "status 503": 503,
  "status 403": 403,
  "a page": (response) =>
    response
      .writeHead(200, { "content-type": "text/html" })
      .end(`<!doctype html><title>Sign in</title>${" ".repeat(1000)}`),
  "an error as JSON": '{"error":"busy"}',
  "a broken connection": (response) =>
    response.writeHead(200, { "content-length": 1000 }).write("\0", () => response.destroy()),
};
