// A static file server on the loopback interface, for pages under test.
import { once } from "node:events";
import { createReadStream, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join, sep } from "node:path";

/** @type {Record<string, string>} */
const contentTypes = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/**
 * @typedef {object} Site
 * @property {string} folder
 * @property {Record<string, string>} [files] More files, by the path of their URL.
 * @property {Record<string, string>} [headers] Sent with every response.
 * @property {Record<string, string>} [folders] More folders, by the start of their URLs.
 * @property {Record<string, import("node:http").RequestListener>} [routes] These come first.
 * @property {(path: string) => void} [onFile] Told of each file that is sent.
 */

/** @param {Site} site @param {string} urlPath */
function fileFor({ folder: main, files, folders = {} }, urlPath) {
  const [start, folder] = Object.entries(folders).find(([key]) => urlPath.startsWith(key)) ?? [
    "",
    main,
  ];
  const inFolder = join(folder, urlPath.slice(start.length).replace(/\/$/, "/index.html"));
  const path = files?.[urlPath] ?? (inFolder.startsWith(folder + sep) ? inFolder : undefined);
  return path && statSync(path, { throwIfNoEntry: false })?.isFile() ? path : undefined;
}

/** @param {Site} site */
export async function serve(site) {
  const server = createServer((request, response) => {
    const urlPath = (request.url ?? "/").split("?")[0];
    const route = site.routes?.[urlPath];
    if (route) return route(request, response);
    const path = fileFor(site, urlPath);
    if (!path) {
      response.writeHead(404, site.headers).end();
      return;
    }
    site.onFile?.(path);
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
