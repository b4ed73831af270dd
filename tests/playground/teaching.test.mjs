// Teaching in the Chat view, on a tiny Llama in int4.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { heldOut, lessons } from "../../examples/lib/home_commands.mjs";
import { modelFolder } from "../support/language_models.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { generatorFor, readAll } from "../text/helpers.mjs";
import { ask, assistant, chatOpener, send, started, transcript, user } from "./chatting.mjs";
import {
  file,
  isInSight,
  phone,
  photograph,
  press,
  shows,
  startPlayground,
  textOf,
} from "./pages.mjs";

const { hub, open } = await startPlayground("teaching");
const openChat = chatOpener(hub, open);
const { files } = tinyLlama();

const listed = (page) =>
  page
    .locator("#example-list li")
    .evaluateAll((rows) =>
      rows.map((row) => [...row.querySelectorAll("textarea")].map(({ value }) => value)),
    );

async function type(page, question, answer) {
  await press(page, "Add an example");
  await page.keyboard.insertText(question);
  await page.keyboard.press("Tab");
  await page.keyboard.insertText(answer);
}

async function setOptions(page, epochs, learningRate = 0.01) {
  await page.getByLabel("Epochs").evaluate((field) => {
    field.closest("details").open = true;
  });
  await page.getByLabel("Epochs").fill(`${epochs}`);
  await page.getByLabel("Learning rate").fill(`${learningRate}`);
}

async function teach(page) {
  await press(page, "Teach");
  await page
    .locator("#chat-status:has-text('has learned from'), #chat-error:not(:empty)")
    .waitFor();
  assert.equal(await textOf(page, "chat-error"), "");
}

async function askAnew(page, message) {
  await press(page, "New chat");
  return ask(page, message);
}

async function downloaded(page, button) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return readFileSync(await download.path());
}

async function reload(page) {
  await page.reload();
  await started(page);
}

test("a corrected answer is learned, kept, downloaded, forgotten and opened again", async (t) => {
  const page = await openChat(t, files);
  const untaught = await ask(page, "Hi");
  await press(page, "Correct this");
  await page.keyboard.insertText("<i>Yo</i>");
  await page.keyboard.press("Enter");
  assert.deepEqual(await transcript(page), ["Hi", "<i>Yo</i>"]);
  assert.deepEqual(await listed(page), [["Hi", "<i>Yo</i>"]]);
  await setOptions(page, 60);
  await teach(page);
  await shows(page, "lesson-figures", /Step60\/60Loss0\.\d+Took\d+:\d\d/);
  await press(page, "Try it in a new chat");
  const taught = await ask(page, "Hi");
  assert.match(taught, /^<i>Yo<\/i>/);
  await shows(page, "messages", "As taught");
  assert.equal(await page.locator("main i").count(), 0);

  await reload(page);
  await shows(page, "learned", "learned from 1 example.");
  const adapter = await downloaded(page, "Download adapter");
  const elsewhere = await generatorFor(t, files, { adapter });
  assert.equal((await readAll(elsewhere.generate([user("Hi")], { maxTokens: 12 }))).text, taught);
  assert.equal(await askAnew(page, "Hi"), taught);

  await press(page, "Forget");
  await shows(page, "learned", "Nothing yet");
  assert.equal(await askAnew(page, "Hi"), untaught);
  await reload(page);
  await shows(page, "learned", "Nothing yet");
  assert.deepEqual(await listed(page), [["Hi", "<i>Yo</i>"]]);

  await page.locator("#adapter-file").setInputFiles(file("<b>.safetensors", adapter));
  await shows(page, "learned", 'learned from "<b>.safetensors"');
  await page.locator("#adapter-file").setInputFiles(file("cut", adapter.subarray(0, 999)));
  await shows(page, "chat-error", '"cut" was not opened');
  assert.equal(await askAnew(page, "Hi"), taught);
  await photograph(page, "taught");
});

test("teaching starts anew, uses the system prompt, and belongs to its model", async (t) => {
  const page = await openChat(t, files);
  await page.getByLabel("System prompt").fill("Be brief");
  await type(page, "A", "one");
  await setOptions(page, 3);
  await teach(page);
  await page.getByLabel("Answer of example 1").fill("two");
  await teach(page);
  const chat = await generatorFor(t, files);
  const example = [{ role: "system", content: "Be brief" }, user("A"), assistant("two")];
  const { loss } = await chat.fineTune([example], { epochs: 3, learningRate: 0.01 });
  const [, shown] = /Loss([\d.]+)/.exec(await textOf(page, "lesson-figures"));
  assert.ok(Math.abs(shown - loss) < 0.002, `${shown} and ${loss}`);

  hub.folders["/other/model/resolve/main/"] = modelFolder(t, tinyLlama({ heads: 2 }).files);
  const adapter = await downloaded(page, "Download adapter");
  await page.locator("#chat-model").fill("other/model");
  await shows(page, "learned", "Nothing yet");
  await page.locator("#adapter-file").setInputFiles(file("first", adapter));
  await shows(page, "chat-error", /"first" was not opened.*lora_A/);
  await ask(page, "Hi");
  assert.doesNotMatch(await textOf(page, "messages"), /As taught/);
});

test("a model without a chat template learns to continue, also where nothing can be kept", async (t) => {
  const prepare = (page) => page.addInitScript(() => delete window.caches);
  const plain = { ...files, "tokenizer_config.json": { eos_token: "</s>" } };
  const page = await openChat(t, plain, { prepare });
  await type(page, "Hi", " there");
  await setOptions(page, 60);
  await teach(page);
  assert.ok(await page.locator("#unkept").isVisible());
  assert.equal(await ask(page, "Hi"), " there");
});

test("only Stop stops teaching, which changes nothing unless its steps are kept", async (t) => {
  const page = await openChat(t, files);
  await type(page, "Hi", "Yo");
  await setOptions(page, 2);
  await teach(page);
  const before = await ask(page, "Hi");
  const adapter = await downloaded(page, "Download adapter");
  await setOptions(page, 1e5);
  async function teachAndStop() {
    await press(page, "Teach");
    await shows(page, "lesson-figures", /Step\d\d+\/100000Loss[\d.]+Time left\d+:\d\d/);
    await page.keyboard.press("Escape");
    await press(page, "New chat");
    await send(page, "Hi");
    await shows(page, "chat-status", "is being taught");
    await press(page, "Stop");
    await shows(page, "chat-status", "Stopped");
  }
  await teachAndStop();
  assert.equal(await ask(page, "Hi"), before);
  await teachAndStop();
  await press(page, "Keep what it learned so far");
  await shows(page, "learned", "1 example, in part");
  assert.ok(!adapter.equals(await downloaded(page, "Download adapter")));
  await ask(page, "Hi");
  await shows(page, "messages", "As taught");
});

test("examples are edited and removed by keyboard, and their faults are in sight on a phone", async (t) => {
  const page = await openChat(t, files);
  await page.setViewportSize(phone);
  async function checkRefused(pattern) {
    await press(page, "Teach");
    await shows(page, "chat-error", pattern);
    assert.ok(await isInSight(page, "chat-error"));
  }
  await checkRefused(/nothing to teach/);
  await type(page, "Two", "");
  await type(page, "One", "1");
  await press(page, "Add an example");
  await checkRefused(/Example 2 has no answer/);
  await page.keyboard.insertText("2".repeat(300));
  await checkRefused(/Example 2: .*tokens/);
  await page.getByLabel("Answer of example 2").fill("2");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.deepEqual(await listed(page), [["One", "1"]]);
  await press(page, "Undo");

  await press(page, "Try a sample set");
  await press(page, "Try a sample set");
  await shows(page, "examples-status", "The list had 50 already");
  await shows(page, "openers", heldOut[0].prompt);
  await reload(page);
  const samples = lessons.map(({ prompt, completion }) => [prompt, completion]);
  assert.deepEqual(await listed(page), [...samples, ["One", "1"], ["Two", "2"]]);
});

test("a file of examples is read however it was saved, or its bad line is named", async (t) => {
  const page = await openChat(t, files);
  const examples = [
    { prompt: "Grüße 🙂", completion: "a\nb" },
    { messages: [{ role: "system", content: "S" }, user("<img src=x>"), assistant("A")] },
    [user("1"), assistant("2"), user("3"), assistant("4")],
  ];
  const expected = [
    ["Grüße 🙂", "a\nb"],
    ["S", "<img src=x>", "A"],
    ["1", "2", "3", "4"],
  ];
  const lines = examples.map((example) => JSON.stringify(example));
  const choose = (name, text) => page.locator("#examples-file").setInputFiles(file(name, text));
  async function checkRead(name, text) {
    await choose(name, text);
    await shows(page, "examples-status", "Added 3");
    assert.deepEqual(await listed(page), expected);
    const saved = await downloaded(page, "Download examples");
    await press(page, "Remove all");
    return saved;
  }
  const saved = await checkRead("a.jsonl", lines.join("\n"));
  await checkRead("saved.jsonl", saved);
  await checkRead("windows.json", `\ufeff\r\n${lines.join("\r\n \r\n")}\r\n\r\n`);
  await checkRead("list.json", `\ufeff${JSON.stringify(examples, null, 2)}`);

  for (const [name, text, pattern] of [
    ["a.jsonl", `${lines[0]}\r\n\r\n${lines[1].slice(0, -1)}\r\n`, /Line 3 is not valid JSON/],
    ["b.jsonl", `{"prompt": "a"\n${lines[0]}`, /Line 1 is not valid JSON/],
    ["c.jsonl", `${lines[0]}\n{"question": "a"}`, /Line 2 is not an example/],
    ["h.jsonl", '{"prompt": "a", "completion": 1}', /line 1 needs a string as its "completion"/],
    ["d.json", `[\n${lines[0]},\n\n${JSON.stringify([user("a")])}]`, /line 4 has no .*"assistant"/],
    ["e.json", `[\n${lines[0]}\n${lines[0]}]`, /Line 3 is not valid JSON: comma expected/],
    ["f.jsonl", Buffer.from(`\ufeff${lines[0]}`, "utf16le"), /not text in UTF-8/],
    ["g.json", "\n", /has no examples/],
  ]) {
    await choose(name, text);
    await shows(page, "chat-error", name);
    assert.match(await textOf(page, "chat-error"), pattern);
    assert.deepEqual(await listed(page), []);
  }

  await page.locator("#examples-title").evaluate((title, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "many.jsonl"));
    title.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, `${lines[0]}\n`.repeat(150));
  await shows(page, "examples-title", "150 examples");
  await press(page, "Show more");
  assert.equal((await listed(page)).length, 150);
});
