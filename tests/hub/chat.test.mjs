// `fourlane/text` on real models.
import assert from "node:assert/strict";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { loadGenerator } from "fourlane/text";
import { launchChromium } from "../../scripts/lib/browser.mjs";
import { distilGpt2Configs, hubFolders } from "../../scripts/lib/hub_models.mjs";
import { requireTransformers, transformersFolder } from "../../scripts/lib/peers.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { chatInPage } from "../text/browser/visit.mjs";
import { readAll } from "../text/helpers.mjs";
import { readTask, readTokenizer } from "./exported.mjs";
import { exporters } from "./trial.mjs";

const smolLm2 = await hubFolders.smollm2();

async function open(t, folder, options) {
  const chat = await loadGenerator(folder, { threads: 1, ...options });
  t.after(() => chat.dispose());
  return chat;
}

const user = (content) => ({ role: "user", content });

/** Each is the messages that open a chat, and then its further questions. */
const chats = [
  [[user("What is the capital of France?")], "And of Italy?", "Which of the two is older?"],
  [
    [
      { role: "system", content: "You write Python." },
      user("Write a function that tests for a prime."),
    ],
  ],
  [
    [user("Répète ceci : « crème brûlée, 東京, 🦩 »")],
    `Shorten this: ${"The tide rose and fell. ".repeat(60)}`,
  ],
];

test("three greedy chats give the tokens that transformers.js gives", async (t) => {
  const folder = join(smolLm2, "float_table");
  const { AutoModelForCausalLM, AutoTokenizer } = requireTransformers(await transformersFolder());
  const tokenizer = await AutoTokenizer.from_pretrained(folder);
  const peer = await AutoModelForCausalLM.from_pretrained(folder, { dtype: "q4" });
  t.after(() => peer.dispose());
  const chat = await open(t, folder, { precision: "default" });

  async function checkAnswerTo(messages) {
    const inputs = tokenizer.apply_chat_template(messages, { add_generation_prompt: true });
    const promptTokens = inputs.input_ids.dims[1];
    const all = await peer.generate({ ...inputs, max_new_tokens: 48, do_sample: false });
    const expected = Array.from(all.data, Number).slice(promptTokens);
    const answer = await readAll(chat.generate(messages, { maxTokens: 48, temperature: 0 }));
    t.diagnostic(`${answer.tokens.length} tokens: ${JSON.stringify(answer.text)}`);
    assert.deepEqual([answer.stats.promptTokens, answer.tokens], [promptTokens, expected]);
    const options = { skip_special_tokens: true, clean_up_tokenization_spaces: false };
    // The limit may cut a character, which Fourlane leaves out.
    assert.equal(answer.text, tokenizer.decode(expected, options).replace(/\ufffd$/, ""));
    return answer;
  }

  for (const [opening, ...questions] of chats) {
    const messages = [...opening];
    let answer = await checkAnswerTo(messages);
    for (const question of questions) {
      const { promptTokens } = answer.stats;
      messages.push({ role: "assistant", content: answer.text }, user(question));
      answer = await checkAnswerTo(messages);
      assert.ok(answer.stats.reusedTokens > promptTokens);
    }
  }
});

for (const variant of [...exporters, "fused"]) {
  test(`distilgpt2 (${variant}) continues a string as PyTorch does`, async (t) => {
    const exported = await hubFolders.distilgpt2();
    const folder = temporaryFolder(t);
    cpSync(await distilGpt2Configs(), folder, { recursive: true });
    symlinkSync(join(exported, variant), join(folder, "onnx"));
    const { prompt, pytorchTokens } = readTask(exported);
    const tokenizer = readTokenizer(folder);
    const chat = await open(t, folder);
    assert.deepEqual([chat.hasChatTemplate, chat.contextLength], [false, 1024]);
    for (const reused of [0, prompt.length - 1]) {
      const generation = chat.generate(tokenizer.decode(prompt), {
        maxTokens: pytorchTokens.length,
      });
      const { text, tokens, stats } = await readAll(generation);
      assert.deepEqual([tokens, stats.reusedTokens], [pytorchTokens, reused]);
      assert.equal(text, tokenizer.decode(pytorchTokens));
    }
  });
}

test("a chat in Chromium streams, stops when asked, and never stalls the page for over 50 ms", async (t) => {
  const browser = await launchChromium();
  t.after(() => browser.close());
  const turns = [
    { content: "What is the capital of France?", maxTokens: 20 },
    { content: "Tell me a long story about that city.", abortsAfter: 10 },
    { content: "What is the capital of Italy?", maxTokens: 20 },
  ];
  const outcome = await chatInPage(t, browser, join(smolLm2, "gqa"), {
    options: { threads: 1 },
    turns,
  });
  assert.equal(outcome.error, undefined);
  const [first, stopped, last] = outcome.answers;
  assert.match(first.pieces.join(""), /Paris/);
  assert.deepEqual([stopped.code, stopped.stats.finishReason], ["aborted", "aborted"]);
  assert.match(last.pieces.join(""), /Rome/);
  assert.ok(last.pieces.length > 3 && last.stats.reusedTokens > stopped.stats.promptTokens);
  const figure = `the longest stall, with the load: ${outcome.longestStall.toFixed(1)} ms`;
  t.diagnostic(figure);
  assert.ok(outcome.longestStall <= 50, figure);
});
