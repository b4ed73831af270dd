import { basename } from "node:path";
import { checkoutSite, isolation, strictPolicy } from "../../../scripts/lib/browser.mjs";
import { serve } from "../../../scripts/lib/server.mjs";

/**
 * Has page.mjs chat with the model in `folder`, under a strict policy. Returns what it found, and
 * the names of the files that it and its workers fetched.
 */
export async function chatInPage(t, browser, folder, request) {
  const files = [];
  const server = await serve({
    ...checkoutSite({}, { "content-security-policy": strictPolicy, ...isolation }),
    folders: { "/model/": folder },
    onFile: (path) => files.push(basename(path)),
  });
  t.after(() => server.close());
  const hash = encodeURIComponent(JSON.stringify(request));
  const page = await browser.newPage();
  t.after(() => page.close());
  // Waiting for an element would run the driver's own script in the page, and stall it.
  const [logged] = await Promise.all([
    page.waitForEvent("console", { predicate: (line) => line.type() === "log", timeout: 120_000 }),
    page.goto(`${server.url}/tests/text/browser/page.html#${hash}`),
  ]);
  return { ...JSON.parse(logged.text()), files };
}
