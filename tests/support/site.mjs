import { once } from "node:events";
import { createServer } from "node:http";

/**
 * A server on an origin of its own, until the test ends. `answers` is by path and query, or else by
 * path alone, and may change later. An answer is a body, a status, or a function of the response.
 * @param {import("node:test").TestContext} t
 * @param {Record<string, any>} answers
 */
export async function startSite(t, answers) {
  /** @type {string[]} */
  const requests = [];
  const server = createServer(({ url = "" }, response) => {
    requests.push(url);
    const answer = answers[url] ?? answers[url.split("?")[0]] ?? 404;
    if (typeof answer === "function") answer(response);
    else if (typeof answer === "number") response.writeHead(answer).end();
    else response.end(answer);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, requests };
}

/** @typedef {(response: import("node:http").ServerResponse) => unknown} Answer */

/** @param {string} location @returns {Answer} */
export const redirectTo = (location) => (response) => response.writeHead(302, { location }).end();
