// Stopping, overlapping and disposing, in the caller's thread and in a worker.
import assert from "node:assert/strict";
import { test } from "node:test";
import { error } from "../support/engine.mjs";
import { bytesOf, transformer } from "../support/language_models.mjs";
import { generatorFor, plainlyGenerated, readAll } from "./helpers.mjs";

// A generation that is not stopped would outlast the test's time.
const endless = transformer({ contextLength: 10 ** 7 });
const limit = { timeout: 60_000 };

async function checkUsable(chat, prompt = "Still here?") {
  const { tokens } = await readAll(chat.generate(prompt, { maxTokens: 6 }));
  assert.deepEqual(tokens, await plainlyGenerated(bytesOf(prompt), 6));
}

for (const worker of [false, true]) {
  const place = worker ? "in a worker" : "in this thread";

  test(`${place}, leaving the loop stops the model`, limit, async (t) => {
    const chat = await generatorFor(t, endless, { worker });
    assert.equal(chat.device, "cpu");
    const generation = chat.generate("Still");
    let text = "";
    for await (const piece of generation) {
      text += piece;
      if (text.length === 3) break;
    }
    assert.deepEqual(
      [generation.tokens, generation.stats.finishReason],
      [bytesOf(text), "aborted"],
    );
    await checkUsable(chat);
  });

  test(`${place}, a signal stops it, and no piece comes after`, limit, async (t) => {
    const chat = await generatorFor(t, endless, { worker });
    const controller = new AbortController();
    const generation = chat.generate("Still", { signal: controller.signal });
    await assert.rejects(async () => {
      for await (const _ of generation) if (generation.tokens.length === 2) controller.abort();
    }, error("aborted"));
    assert.deepEqual([generation.stats.tokens, generation.stats.finishReason], [2, "aborted"]);
    await assert.rejects(
      readAll(chat.generate("a", { signal: controller.signal })),
      error("aborted"),
    );
    await checkUsable(chat);
  });

  test(`${place}, a timer's signal stops a long prompt part of the way`, limit, async (t) => {
    const chat = await generatorFor(t, transformer({ contextLength: 10 ** 7, ballast: 2000 }), {
      worker,
    });
    const generation = chat.generate("Still here ".repeat(20_000), {
      signal: AbortSignal.timeout(50),
    });
    await assert.rejects(readAll(generation), error("aborted"));
    assert.deepEqual(generation.tokens, []);
    await checkUsable(chat);
  });

  test(
    `${place}, generations at once, in a loop, or left unread hold nothing up`,
    limit,
    async (t) => {
      const chat = await generatorFor(t, endless, { worker });
      await Promise.all(["One", "On", "Two"].map((prompt) => checkUsable(chat, prompt)));
      chat.generate("never started");
      await chat.generate("half read", { maxTokens: 5 })[Symbol.asyncIterator]().next();
      const outer = chat.generate("Outer", { maxTokens: 3 });
      for await (const _ of outer) await checkUsable(chat);
      assert.deepEqual(outer.tokens, await plainlyGenerated(bytesOf("Outer"), 3));
    },
  );

  test(`${place}, dispose ends what runs and what waits`, limit, async (t) => {
    const chat = await generatorFor(t, endless, { worker });
    const running = chat.generate("Still");
    await running[Symbol.asyncIterator]().next();
    const reads = [running, chat.generate("waits")].map(readAll);
    chat.dispose();
    await Promise.all(reads.map((read) => assert.rejects(read, error("disposed"))));
    await assert.rejects(readAll(chat.generate("later")), error("disposed"));
    assert.throws(() => chat.reset(), error("disposed"));
  });

  test(`${place}, errors keep their codes, and known options draw no warning`, async (t) => {
    const warn = t.mock.method(console, "warn", () => {});
    const files = transformer({ contextLength: 20 });
    await assert.rejects(generatorFor(t, files, { worker, device: "webgpu" }), error("noDevice"));
    const chat = await generatorFor(t, files, { worker, device: "auto", cache: true });
    await assert.rejects(readAll(chat.generate("a".repeat(20))), error("limit"));
    await checkUsable(chat);
    assert.deepEqual(
      warn.mock.calls.map((call) => call.arguments[0]),
      [],
    );
  });
}

test("the messages are taken as they are at the call, through a proxy too", async (t) => {
  const chat = await generatorFor(t, endless, { worker: true });
  const messages = [new Proxy({ role: "user", content: "Hi" }, {})];
  const generation = chat.generate(new Proxy(messages, {}), { maxTokens: 1 });
  messages.push({ role: "assistant", content: "" });
  assert.equal((await readAll(generation)).stats.promptTokens, 1 + "user: Hi\nassistant: ".length);
});

test("a bad argument is named", async (t) => {
  const chat = await generatorFor(t, endless);
  for (const [prompt, options, message] of [
    [undefined, {}, /prompt must be a string or an array of messages, but is undefined/],
    [[], {}, /no messages/],
    [["Hi"], {}, /message 0 must be \{ role, content \}/],
    [[{ role: "user" }], {}, /content of message 0/],
    ["a", 5, /options must be an object/],
    ["a", { maxTokens: 0 }, /maxTokens .* is 0/],
    ["a", { temperature: "0.7" }, /temperature .* is "0.7"/],
    ["a", { topK: 1.5 }, /topK/],
    ["a", { topP: 90 }, /topP/],
    ["a", { repetitionPenalty: 0 }, /repetitionPenalty/],
    ["a", { seed: NaN }, /seed/],
    ["a", { stop: [""] }, /stop must/],
    ["a", { stopTokens: 2 }, /stopTokens/],
    ["a", { signal: new AbortController() }, /AbortSignal/],
  ])
    assert.throws(() => chat.generate(prompt, options), error("badInput", message));

  const warn = t.mock.method(console, "warn", () => {});
  for (const _ of [1, 2]) chat.generate("a", { max_new_tokens: 3 });
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0].arguments[0], /no option "max_new_tokens"/);
  for (const options of [
    { worker: "yes" },
    { file: 4 },
    { precision: "q4" },
    { worker: true, gpu: {} },
  ])
    await assert.rejects(generatorFor(t, endless, options), error("badInput"));
});
