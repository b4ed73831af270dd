// The Chat view, against what `fourlane/text` writes in Node for the same conversation.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  bytesOf,
  endToken,
  modelFolder,
  reciter,
  transformer,
} from "../support/language_models.mjs";
import { generatorFor, readAll } from "../text/helpers.mjs";
import {
  ask,
  assistant,
  chatOpener,
  firstModel,
  idle,
  send,
  started,
  transcript,
  user,
} from "./chatting.mjs";
import { isInSight, phone, photograph, press, shows, startPlayground, textOf } from "./pages.mjs";

const { hub, open, gpuBrowser, developmentUrl } = await startPlayground("chat");
const openChat = chatOpener(hub, open);
const files = transformer();

async function referenceFor(t) {
  const chat = await generatorFor(t, files);
  return async (...messages) => (await readAll(chat.generate(messages, { maxTokens: 12 }))).text;
}

test("a conversation keeps its turns and its system prompt, and loads its model once", async (t) => {
  const replyTo = await referenceFor(t);
  hub.sent.length = 0;
  const page = await openChat(t, files);
  assert.deepEqual(hub.sent, []);
  const first = await ask(page, "Hi");
  assert.equal(first, await replyTo(user("Hi")));
  assert.match(await textOf(page, "messages"), /12 tokens, [\d.]+ tokens a second, cut off/);
  assert.equal(await textOf(page, "spoken"), first);

  hub.sent.length = 0;
  const second = await ask(page, "More");
  assert.equal(second, await replyTo(user("Hi"), assistant(first), user("More")));
  await press(page, "New chat");
  const alone = await ask(page, "More");
  assert.deepEqual(await transcript(page), ["More", await replyTo(user("More"))]);
  await press(page, "New chat");
  await page.getByLabel("System prompt").fill("Shout");
  const told = await ask(page, "More");
  assert.equal(told, await replyTo({ role: "system", content: "Shout" }, user("More")));
  assert.equal(new Set([second, alone, told]).size, 3);
  assert.deepEqual(hub.sent, []);
});

test("a reply streams until it is stopped, by the button, by Escape or by a new chat", async (t) => {
  const page = await openChat(t, transformer({ contextLength: 1e6, ballast: 500 }));
  await page.getByLabel("Token limit").fill("900000");
  const writing = page.locator('[aria-busy="true"] p', { hasText: /[a-z]{3}/ });
  for (const stop of [() => press(page, "Stop"), () => page.keyboard.press("Escape")]) {
    await send(page, "Hi");
    await writing.waitFor();
    await stop();
    await idle(page);
    assert.match(await page.locator("#messages small").last().textContent(), /second, stopped$/);
  }
  assert.equal((await transcript(page)).length, 4);
  await send(page, "Hi");
  await writing.waitFor();
  await press(page, "New chat");
  await idle(page);
  assert.deepEqual([await transcript(page), await textOf(page, "chat-error")], [[], ""]);
});

test("messages and replies stay text, also from a model without a chat template", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const reply = `${markup} &amp; **bold**\r\n\u202e🙂`;
  const page = await openChat(t, {
    ...reciter([...bytesOf(reply), endToken], markup.length),
    "tokenizer_config.json": { eos_token: "</s>" },
  });
  await page.getByLabel("Token limit").fill("99");
  await ask(page, markup);
  assert.deepEqual(await transcript(page), [markup, `${markup} &amp; **bold**\n\\u202e🙂`]);
  assert.equal(await page.locator("main img").count(), 0);
  await shows(page, "chat-status", "no chat template");
  await photograph(page, "chat");
});

test("a download shows its progress, and a message without a reply is given back", async (t) => {
  const page = await openChat(t, files);
  async function checkGivenBack(message) {
    await idle(page);
    assert.deepEqual(await transcript(page), []);
    assert.equal(await page.getByLabel("Message").inputValue(), message);
  }
  await page.locator("#chat-model").fill("nobody/nothing");
  await send(page, "Hi");
  await shows(page, "chat-error", /nobody\/nothing\/resolve\/main\/tokenizer.json.*404/);
  await checkGivenBack("Hi");

  const [path, model] = [`${firstModel}onnx/model.onnx`, files["onnx/model.onnx"]];
  hub.routes[path] = (_, response) =>
    response
      .writeHead(200, { ...hub.headers, "content-length": model.length })
      .write(model.subarray(0, model.length / 2));
  t.after(() => delete hub.routes[path]);
  const address = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/tree/main";
  await page.locator("#chat-model").fill(address);
  await send(page, "Hi");
  await page.waitForFunction(() => document.getElementById("chat-bar").value.toFixed(2) === "0.50");
  assert.ok(await page.locator("#chat-bar").isVisible());
  await press(page, "Stop");
  await checkGivenBack("Hi");
  assert.equal(await textOf(page, "chat-error"), "");

  delete hub.routes[path];
  await send(page, "x".repeat(700));
  await shows(page, "chat-error", /The prompt has 719 tokens/);
  await checkGivenBack("x".repeat(700));
  assert.equal(await ask(page, "Hi"), await (await referenceFor(t))(user("Hi")));
});

test("a conversation, its settings, a draft and the model outlast a reload", async (t) => {
  const replyTo = await referenceFor(t);
  const page = await openChat(t, files);
  const first = await ask(page, "Hi");
  await page.getByLabel("Message").fill("More");
  await page.context().route(`${hub.url}/**`, (route) => route.abort());
  await page.reload();
  await shows(page, "messages", "Hi");
  await press(page, "Send");
  await idle(page);
  const second = await replyTo(user("Hi"), assistant(first), user("More"));
  assert.deepEqual(await transcript(page), ["Hi", first, "More", second]);

  await press(page, "New chat");
  await page.reload();
  await started(page);
  assert.deepEqual(
    [await transcript(page), await page.getByLabel("Message").inputValue()],
    [[], ""],
  );
});

test("a wrong answer from the hub is not kept, and its error is in sight on a phone", async (t) => {
  const page = await openChat(t, files);
  await page.setViewportSize(phone);
  for (const name of [
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "onnx/model.onnx",
  ]) {
    hub.routes[firstModel + name] = (_, response) =>
      response.writeHead(200, hub.headers).end('{"error":"busy"}');
    await press(page, "Load");
    await idle(page);
    delete hub.routes[firstModel + name];
    assert.notEqual(await textOf(page, "chat-error"), "", name);
    assert.ok(await isInSight(page, "chat-error"));
  }
  assert.equal(await ask(page, "Hi"), await (await referenceFor(t))(user("Hi")));
});

test("the GPU takes over a conversation, from the development server and its folder", async (t) => {
  const replyTo = await referenceFor(t);
  process.env.FOURLANE_CHAT_MODEL = modelFolder(t, files);
  const page = await openChat(t, {}, { url: await developmentUrl(t), browser: gpuBrowser });
  const first = await ask(page, "Hi");
  await shows(page, "chat-status", "runs on the CPU");
  await page.getByLabel("Runs on").selectOption("GPU");
  assert.equal(await ask(page, "More"), await replyTo(user("Hi"), assistant(first), user("More")));
  await shows(page, "chat-status", "runs on the GPU");
});
