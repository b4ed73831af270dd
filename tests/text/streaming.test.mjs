import assert from "node:assert/strict";
import { test } from "node:test";
import { error } from "../support/engine.mjs";
import {
  bytesOf,
  byteTokenizer,
  endToken,
  reciter,
  startToken,
} from "../support/language_models.mjs";
import { generatorFor, readAll } from "./helpers.mjs";

/** Returns a function that has the model say `text`, with the given options. */
async function reciting(t, text, files) {
  const tokens = typeof text === "string" ? bytesOf(text) : text;
  const chat = await generatorFor(t, { ...reciter([...tokens, endToken]), ...files });
  return (options) => readAll(chat.generate(">", options));
}

test("each piece is whole characters, and comes as soon as they are", async (t) => {
  const text = "aé鶴🦩\ufffd\ufeff , n't";
  const recite = await reciting(t, text);
  const { pieces, tokens, stats } = await recite();
  assert.deepEqual(pieces.slice(0, 4), ["a", "é", "鶴", "🦩"]);
  assert.equal(pieces.join(""), text);
  assert.deepEqual(tokens, [...bytesOf(text), endToken]);
  assert.deepEqual(
    [stats.tokens, stats.promptTokens, stats.finishReason],
    [tokens.length, 1, "stop"],
  );
  assert.ok(stats.promptMs > 0 && stats.decodeMs > 0);

  const cut = await recite({ maxTokens: 9 });
  assert.deepEqual([cut.text, cut.stats.finishReason], ["aé鶴", "length"]);
});

test("bytes that are no text come out as one decoding of them all would", async (t) => {
  const bytes = [0x80, 0x80, 0x80, 0x80, 0xf0, 0x9f, 65, 0xe9, 0xf0, 0x9f, 0xa6, 0xa9, 0xbf, 0xc3];
  const { text } = await (await reciting(t, bytes))();
  assert.equal(text, new TextDecoder().decode(Uint8Array.from(bytes)));
});

test("special tokens, and ids without a token, have no text", async (t) => {
  const { text } = await (await reciting(t, [65, startToken, 0xc3, 259, 0xa9]))();
  assert.equal(text, "Aé");
});

test("no part of a stop string is shown, and what only looked like one is", async (t) => {
  const recite = await reciting(t, "a <b <<e🦩d> c <");
  const stopped = await recite({ stop: ["never", "<e🦩d>"] });
  assert.deepEqual(stopped.pieces, ["a", " ", "<b", " ", "<"]);
  assert.deepEqual([stopped.stats.finishReason, stopped.tokens.at(-1)], ["stop", 62]);
  assert.equal((await recite({ stop: "<x" })).text, "a <b <<e🦩d> c <");
  assert.equal((await recite({ stop: "<b!", maxTokens: 4 })).text, "a <b");
  assert.equal((await recite({ stop: ["b", " <b"] })).text, "a");
  assert.deepEqual((await recite({ stop: "a" })).pieces, []);
});

test("stop tokens are given by id or by name", async (t) => {
  const recite = await reciting(t, "abcd");
  assert.equal((await recite({ stopTokens: [99] })).text, "ab");
  assert.equal((await recite({ stopTokens: ["z", "d"] })).text, "abc");
  assert.equal((await recite({ stopTokens: ["z"] })).text, "abcd");
  await assert.rejects(recite({ stopTokens: ["<end>"] }), error("badInput", /no token "<end>"/));
  await assert.rejects(recite({ stopTokens: [5000] }), error("badInput", /no token 5000/));
});

test("SentencePiece's words keep their spaces, and its bytes join", async (t) => {
  const words = ["<unk>", "▁", "a", "▁a", "▁b", "<0xC3>", "<0xA9>"];
  const tokenizer = {
    ...byteTokenizer,
    normalizer: { type: "Prepend", prepend: "▁" },
    pre_tokenizer: null,
    decoder: {
      type: "Sequence",
      decoders: [
        { type: "Replace", pattern: { String: "▁" }, content: " " },
        { type: "ByteFallback" },
        { type: "Fuse" },
        { type: "Strip", content: " ", start: 1, stop: 0 },
      ],
    },
    model: {
      type: "BPE",
      vocab: Object.fromEntries(words.map((word, id) => [word, id])),
      merges: [["▁", "a"]],
      unk_token: "<unk>",
      byte_fallback: true,
    },
  };
  const chat = await generatorFor(t, {
    ...reciter([4, 1, 1, 1, 3, 5, 6, 4, endToken]),
    "tokenizer.json": tokenizer,
    "chat_template.jinja": "{{ messages[0].content }}",
  });
  assert.equal((await readAll(chat.generate("a"))).text, " b    aé b");
  // An answer is a text of its own, so it starts without the space.
  assert.equal((await readAll(chat.generate([{ role: "user", content: "a" }]))).text, "b    aé b");
});
