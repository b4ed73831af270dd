// Each form of decoder must give the tokens of the plain loop, whatever its cache held before.
import assert from "node:assert/strict";
import { test } from "node:test";
import { error } from "../support/engine.mjs";
import { bytesOf, startToken, transformer } from "../support/language_models.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { generatorFor, plainlyGenerated, readAll } from "./helpers.mjs";

const opening = "Once upon a time there was a very small model, and ";

/** With the tokens that each of the prompts below must reuse. */
const cutsBack = [0, 62, 51, 50, 3, 0];
const forms = {
  "the usual inputs": [{}, cutsBack],
  "no positions and no mask": [{ hasPositions: false }, cutsBack],
  "int32 inputs": [{ integer: "int32" }, cutsBack],
  num_logits_to_keep: [{ keepsLogits: true }, cutsBack],
  "a cache whose sizes only the config has": [{ cacheShape: ["b", "h", "t", "d"] }, cutsBack],
  use_cache_branch: [{ isMerged: true }, [0, 62, 51, 50, 0, 0]],
  "a recurrent state": [{ isRecurrent: true }, [0, 62, 0, 0, 0, 0]],
  "no cache": [{ hasCache: false }, [0, 0, 0, 0, 0, 0]],
};

for (const [name, [options, reused]] of Object.entries(forms)) {
  test(`a decoder with ${name}`, async (t) => {
    const chat = await generatorFor(t, transformer(options));
    const counts = [];
    async function check(prompt) {
      const { text, tokens, stats } = await readAll(chat.generate(prompt, { maxTokens: 12 }));
      const { isRecurrent } = options;
      assert.deepEqual(tokens, await plainlyGenerated(bytesOf(prompt), 12, { isRecurrent }));
      counts.push(stats.reusedTokens);
      return text;
    }
    const answer = await check(opening);
    assert.ok(new Set(answer).size > 2, answer);
    await check(`${opening}${answer}. So`);
    await check(`${opening}THEN`);
    await check(opening);
    // Longer than two chunks.
    await check(`Onc${" more".repeat(110)}`);
    await check("x");
    assert.deepEqual(counts, reused);
  });
}

test("a decoder in float16", async (t) => {
  const chat = await generatorFor(t, transformer({ type: "float16" }));
  for (const [prompt, reused] of [
    [opening, 0],
    [`${opening}THEN`, opening.length],
  ]) {
    const { tokens, stats } = await readAll(chat.generate(prompt, { maxTokens: 6 }));
    assert.deepEqual(tokens, await plainlyGenerated(bytesOf(prompt), 6));
    assert.equal(stats.reusedTokens, reused);
  }
});

test("a later turn reuses the earlier ones, until a reset", async (t) => {
  const chat = await generatorFor(t, transformer());
  const messages = [{ role: "user", content: "Hello" }];
  const first = await readAll(chat.generate(messages, { maxTokens: 8 }));
  messages.push({ role: "assistant", content: first.text }, { role: "user", content: "Why?" });
  const second = await readAll(chat.generate(messages, { maxTokens: 8 }));
  const prompt = [
    startToken,
    ...bytesOf(`user: Hello\nassistant: ${first.text}\nuser: Why?\nassistant: `),
  ];
  assert.deepEqual(second.tokens, await plainlyGenerated(prompt, 8));
  assert.equal(second.stats.promptTokens, prompt.length);
  assert.equal(second.stats.reusedTokens, first.stats.promptTokens + 7);

  chat.reset();
  const fresh = await readAll(chat.generate(messages, { maxTokens: 8 }));
  assert.deepEqual([fresh.tokens, fresh.stats.reusedTokens], [second.tokens, 0]);
});

test("a context that is too long is an error that gives both lengths", async (t) => {
  const chat = await generatorFor(t, transformer({ contextLength: 10 }));
  assert.equal(chat.contextLength, 10);
  await assert.rejects(
    readAll(chat.generate("0123456789")),
    error("limit", /has 10 tokens.*holds 10/),
  );

  const unbounded = await readAll(chat.generate("0123456"));
  assert.deepEqual([unbounded.text.length, unbounded.stats.finishReason], [3, "length"]);
  const tooMany = chat.generate("0123456", { maxTokens: 4 });
  await assert.rejects(readAll(tooMany), error("limit", /after 3 of the 4 tokens/));
  assert.deepEqual(tooMany.tokens, unbounded.tokens);
});

test("a run that fails leaves the generator usable", async (t) => {
  const files = transformer();
  const { added_tokens, ...tokenizer } = files["tokenizer.json"];
  const beyond = { id: 999, content: "<beyond>", special: true };
  files["tokenizer.json"] = { ...tokenizer, added_tokens: [...added_tokens, beyond] };
  const chat = await generatorFor(t, files);
  const before = await readAll(chat.generate(opening, { maxTokens: 5 }));
  await assert.rejects(readAll(chat.generate("Once<beyond>")), error("badIndex"));
  assert.deepEqual((await readAll(chat.generate(opening, { maxTokens: 5 }))).tokens, before.tokens);
});

test("a model that is no plain decoder is refused, by the inputs that it needs", async (t) => {
  const model = writeOnnx({
    inputs: { input_ids: ["int64"], encoder_hidden_states: ["float32", [1, "n", 4]] },
    outputs: { logits: ["float32", [1, "n", 4]] },
    nodes: [{ op: "Relu", inputs: ["encoder_hidden_states"], outputs: ["logits"] }],
  });
  await assert.rejects(
    generatorFor(t, { ...transformer(), "onnx/model.onnx": model }),
    error("unsupported", /needs "encoder_hidden_states"/),
  );
});
