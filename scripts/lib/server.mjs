// A static file server on the loopback interface, for pages under test.
import { once } from "node:events";
import { createReadStream, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join, sep } from "node:path";

/** @type {Record<string, string>} */
const contentTypes = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};

/**
 * @typedef {object} Site
 * @property {string} folder
 * @property {Record<string, string>} [files] More files, by the path of their URL.
 * @property {Record<string, string>} [headers] Sent with every response.
 */

/** @param {Site} site @param {string} urlPath */
function fileFor({ folder, files }, urlPath) {
  const inFolder = join(folder, urlPath.replace(/\/$/, "/index.html"));
  const path = files?.[urlPath] ?? (inFolder.startsWith(folder + sep) ? inFolder : undefined);
  return path && statSync(path, { throwIfNoEntry: false })?.isFile() ? path : undefined;
}

/** @param {Site} site */
export async function serve(site) {
  const server = createServer((request, response) => {
    const path = fileFor(site, (request.url ?? "/").split("?")[0]);
    if (!path) {
      response.writeHead(404).end();
      return;
    }
    response.writeHead(200, {
      "content-type": contentTypes[extname(path)] ?? "application/octet-stream",
      "content-length": statSync(path).size,
      "cache-control": "no-store",
      ...site.headers,
    });
    createReadStream(path).pipe(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    url: `http://127.0.0.1:${port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
