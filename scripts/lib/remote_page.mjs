// In a page that remote_browser.mjs has opened: makes each call that the server hands out.

/** @type {{ result?: unknown, error?: string }} */
let answer = {};
while (location.search === "?remote") {
  const response = await fetch("/remote/next", { method: "POST", body: JSON.stringify(answer) });
  // The server lets go now and then, before a browser would time out.
  const { module, name, args } = await response.json();
  try {
    answer = module ? { result: (await (await import(module))[name](...args)) ?? null } : {};
  } catch (error) {
    answer = { error: `${error}\n${Object(error).stack}` };
  }
}

export {};
