// What the tests of the Chat view share.
import assert from "node:assert/strict";
import { modelFolder } from "../support/language_models.mjs";
import { shows, textOf } from "./pages.mjs";

export const firstModel = "/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/";
export const user = (content) => ({ role: "user", content });
export const assistant = (content) => ({ role: "assistant", content });

export const started = (page) =>
  page.waitForFunction(() => document.getElementById("chat-model").value !== "");

/** Returns a function that opens the view, with `model` on the hub under the name it starts with. */
export const chatOpener = (hub, open) => async (t, model, options) => {
  hub.folders[firstModel] = modelFolder(t, model);
  const page = await open(t, "chat", options);
  await started(page);
  await page.getByLabel("Temperature").fill("0");
  await page.getByLabel("Token limit").fill("12");
  return page;
};

export async function send(page, message) {
  await page.getByLabel("Message").fill(message);
  await page.keyboard.press("Enter");
}

export const idle = (page) => shows(page, "send", "Send");
export const transcript = (page) => page.locator("#messages p").allTextContents();

export async function ask(page, message) {
  await send(page, message);
  await idle(page);
  assert.equal(await textOf(page, "chat-error"), "");
  return (await transcript(page)).at(-1);
}
