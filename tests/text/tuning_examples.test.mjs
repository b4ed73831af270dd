// Which tokens `fineTune` learns. A new adapter changes nothing, so the loss of its first step must be
// that of the plain model, on the tokens that each test spells out.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertClose, error, runOnCpu } from "../support/engine.mjs";
import { externalTable } from "../support/external_model.mjs";
import {
  bytesOf,
  byteTokenizer,
  endToken,
  startToken,
  transformer,
  vocabularySize,
} from "../support/language_models.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";
import { generatorFor } from "./helpers.mjs";
import { assistant, llama, user } from "./tuning.mjs";

const [turnEnd, merged] = [258, 259];
const named = { "<s>": startToken, "</s>": endToken, "<end>": turnEnd, "<merged>": merged };

const tokensOf = (text) =>
  text.split(/(<[/a-z]+>)/).flatMap((part) => named[part] ?? bytesOf(part));

/** The mean over all tokens that stand in square brackets. */
async function lossOn(texts, { bytes, feeds, externalData } = llama) {
  const losses = [];
  for (const text of texts) {
    const parts = text.split(/[[\]]/).map(tokensOf);
    const counts = parts.flatMap((part, i) => part.map(() => i % 2 === 1));
    const tokens = parts.flat();
    const { logits } = await runOnCpu({ bytes, feeds: feeds(tokens) }, { externalData });
    for (const [i, token] of tokens.entries()) {
      if (!counts[i]) continue;
      const row = logits.data.subarray((i - 1) * vocabularySize, i * vocabularySize);
      losses.push(Math.log(row.reduce((sum, logit) => sum + Math.exp(logit), 0)) - row[token]);
    }
  }
  return losses.reduce((sum, loss) => sum + loss) / losses.length;
}

async function firstLoss(t, files, examples, options) {
  const chat = await generatorFor(t, files);
  const { loss, steps } = await chat.fineTune(examples, { epochs: 1, batchSize: 99, ...options });
  assert.equal(steps, 1);
  return loss;
}

function withTemplate(chat_template, tokenizer) {
  const added = [...byteTokenizer.added_tokens, { id: turnEnd, content: "<end>", special: true }];
  return {
    ...llama.files,
    "tokenizer.json": { ...byteTokenizer, added_tokens: added, ...tokenizer },
    "tokenizer_config.json": { bos_token: "<s>", eos_token: "</s>", chat_template },
    "generation_config.json": { eos_token_id: [endToken, turnEnd] },
  };
}

const turns = (content = "m.content") =>
  `{% for m in messages %}{{ m.role[0] }}:{{ ${content} }}<end>{{ '\\n' }}{% endfor %}`;
const opening = (text = "") => `{% if add_generation_prompt %}a:${text}{% endif %}`;
const twoTurns = [user("1"), assistant("one"), user("2"), assistant("two"), user("3")];

/** Its only merge is that of a colon and an "o". */
const { model } = byteTokenizer;
const merging = {
  pre_tokenizer: { ...byteTokenizer.pre_tokenizer, use_regex: false },
  model: { ...model, vocab: { ...model.vocab, ":o": merged }, merges: [[":", "o"]] },
};

const cases = {
  "each form of example, with every token weighing the same": {
    files: withTemplate(turns() + opening()),
    examples: [
      twoTurns,
      { messages: [assistant("Hi"), user("q"), assistant("a longer answer")] },
      { prompt: "p", completion: "ü" },
    ],
    texts: [
      "u:1<end>\na:[one<end>]\nu:2<end>\na:[two<end>]",
      "a:Hi<end>\nu:q<end>\na:[a longer answer<end>]",
      "u:p<end>\na:[ü<end>]",
    ],
  },
  "a template without an end token": {
    files: llama.files,
    texts: [
      "<s>user: 1\nassistant: [one</s>]",
      "<s>user: 1\nassistant: one\nuser: 2\nassistant: [two</s>]",
    ],
  },
  "a default system prompt, and a template's variables": {
    files: withTemplate(`s:Be {{ mood }}<end>${turns()}${opening()}`),
    options: { templateVariables: { mood: "kind" } },
    texts: ["s:Be kind<end>u:1<end>\na:[one<end>]\nu:2<end>\na:[two<end>]"],
  },
  "a template that rewrites earlier answers": {
    files: withTemplate(turns("m.content if loop.last or m.role == 'user' else '-'") + opening()),
    texts: ["u:1<end>\na:[one<end>]", "u:1<end>\na:-<end>\nu:2<end>\na:[two<end>]"],
  },
  "a template that opens a new turn otherwise than a past one": {
    files: withTemplate(turns() + opening("hm ")),
    texts: ["u:1<end>\na:hm [one<end>]", "u:1<end>\na:one<end>\nu:2<end>\na:hm [two<end>]"],
  },
  "a template that moves the system prompt, and puts a space before a past answer": {
    files: withTemplate(
      "{% for m in messages[1:] %}{% if m.role == 'user' %}{{ messages[0].content if loop.last else '' }}" +
        "{{ m.content }}:{% else %} {{ m.content | trim }}<end>{% endif %}{% endfor %}",
    ),
    examples: [[{ role: "system", content: "S" }, user("q"), assistant("one\n")]],
    texts: ["Sq:[ one<end>]"],
  },
  "a template that drops an answer's reasoning": {
    files: withTemplate(turns("m.content.split('}') | last") + opening()),
    examples: [[user("q"), assistant("{hm}one")]],
    texts: ["u:q<end>\na:[{hm}one<end>]"],
  },
  "a prompt that opens the reasoning": {
    files: withTemplate(turns("m.content.split('}') | last") + opening("(")),
    examples: [[user("q"), assistant("(hm}one")]],
    texts: ["u:q<end>\na:([hm}one<end>]"],
  },
  "an answer that is also a part of the text that closes it": {
    files: withTemplate(turns().replace("<end>", " done") + opening()),
    examples: [[user("q"), assistant("on")]],
    texts: ["u:q done\na:[on</s>]"],
  },
  "tokens that merge across the start of an answer": {
    files: withTemplate(turns() + opening(), merging),
    texts: ["u:1<end>\na:[one<end>]", "u:1<end>\na<merged>ne<end>\nu:2<end>\na:[two<end>]"],
  },
  "a tokenizer that puts a space at the start": {
    files: withTemplate(undefined, { ...merging, normalizer: { type: "Prepend", prepend: " " } }),
    examples: [
      { prompt: "a:", completion: "one" },
      { prompt: "b", completion: "two" },
    ],
    texts: [" a:[one</s>]", " b[two</s>]"],
  },
};

for (const [name, { files, examples = [twoTurns], options, texts }] of Object.entries(cases)) {
  test(`the loss is that of the answers, with ${name}`, async (t) =>
    assertClose([await firstLoss(t, files, examples, options)], [await lossOn(texts)]));
}

const example = { prompt: "q", completion: "answer" };
const exampleText = "<s>user: q\nassistant: [answer</s>]";

const plainly = transformer({ hasCache: false, hasPositions: false })["onnx/model.onnx"];
const plainTransformer = { bytes: plainly, feeds: (tokens) => ({ input_ids: [tokens] }) };
const decoders = {
  "int32 inputs and num_logits_to_keep": { integer: "int32", keepsLogits: true },
  "a cache whose sizes only the config has": { cacheShape: ["b", "h", "t", "d"] },
  use_cache_branch: { isMerged: true },
  "no cache": { hasCache: false },
};

for (const [name, options] of Object.entries(decoders)) {
  test(`a decoder with ${name} is fine-tuned`, async (t) =>
    assertClose(
      [await firstLoss(t, transformer(options), [example])],
      [await lossOn([exampleText], plainTransformer)],
    ));
}

test("a decoder in float16 is fine-tuned", async (t) => {
  const { files } = tinyLlama({ layers: 1, type: "float16" });
  assertClose([await firstLoss(t, files, [example])], [await lossOn([exampleText])], 1e-3);
});

test("a decoder with external data is fine-tuned", async (t) => {
  const model = writeOnnx({
    inputs: { input_ids: ["int64", [1, "n"]] },
    outputs: { logits: ["float32"] },
    nodes: [
      { op: "Gather", inputs: ["table", "input_ids"], outputs: ["x"] },
      { op: "MatMul", inputs: ["x", "head"], outputs: ["logits"] },
    ],
  });
  const weights = new Float32Array(4 * vocabularySize).map((_, i) => Math.sin(i));
  const tables = [
    externalTable("table", [vocabularySize, 4], "w.bin"),
    externalTable("head", [4, vocabularySize], "w.bin"),
  ];
  const bytes = Buffer.concat([model, Buffer.from(tables.flat())]);
  const externalData = { "w.bin": new Uint8Array(weights.buffer) };
  const files = { ...llama.files, "onnx/model.onnx": bytes, "onnx/w.bin": externalData["w.bin"] };
  assertClose(
    [await firstLoss(t, files, [example])],
    [await lossOn([exampleText], { ...plainTransformer, bytes, externalData })],
  );
});

test("a bad example is named before any step", async (t) => {
  const chat = await generatorFor(t, llama.files);
  const onProgress = () => assert.fail("it has trained");
  for (const [bad, message, code = "badInput"] of [
    ["text", /it must be an array of messages.*"text"/],
    [{ prompt: "q" }, /the completion must be a string/],
    [[user("q"), { role: "assistant" }], /content of message 1/],
    [[user("q")], /it has no answer/],
    [[user("q"), assistant(" ")], /message 1 is empty/],
    [[user("q"), assistant("a</s>b")], /message 1 holds an end token/],
    [{ prompt: "q", completion: "a".repeat(300) }, /has 321 tokens.*holds 256/, "limit"],
  ]) {
    const expected = error(code, new RegExp(`^example 1: .*${message.source}`));
    await assert.rejects(chat.fineTune([example, bad], { onProgress }), expected);
  }
  await assert.rejects(chat.fineTune([]), error("badInput", /no examples/));
  await assert.rejects(chat.fineTune(twoTurns), error("badInput", /one chat/));
  for (const options of [
    { epochs: 1.5 },
    { learningRate: 0 },
    { targets: [] },
    { resume: 0 },
    { signal: 1 },
  ]) {
    const expected = error("badInput", new RegExp(`^${Object.keys(options)} must be`));
    await assert.rejects(chat.fineTune([example], options), expected);
  }
  const ofParts = await generatorFor(t, withTemplate(turns("m.content[0].text") + opening()));
  await assert.rejects(ofParts.fineTune([example]), error("badInput", /leaves out the answer/));
  const base = await generatorFor(t, withTemplate(undefined));
  await assert.rejects(base.fineTune([twoTurns]), error("badInput", /example 0.*no chat template/));
});
