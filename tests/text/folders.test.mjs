import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { loadGenerator } from "fourlane/text";
import { error, testedBuild } from "../support/engine.mjs";
import {
  bytesOf,
  byteTokenizer,
  contentsOf,
  modelFolder,
  reciter,
  startToken,
  transformer,
} from "../support/language_models.mjs";
import { startSite } from "../support/site.mjs";
import { generatorFor, plainlyGenerated, readAll } from "./helpers.mjs";

const saying = (text) => reciter(bytesOf(text))["onnx/model.onnx"];
const abc = reciter(bytesOf("abc"));
const hello = [{ role: "user", content: "Hi" }];

async function textFrom(place, options) {
  const chat = await loadGenerator(place, { ...testedBuild, ...options });
  try {
    return (await readAll(chat.generate(">"))).text;
  } finally {
    chat.dispose();
  }
}

const answersFor = (files) =>
  Object.fromEntries(contentsOf(files).map(([name, body]) => [`/m/${name}`, body]));

test("the ONNX file in int4 is taken, unless one is named", async (t) => {
  const folder = modelFolder(t, {
    ...abc,
    "onnx/model_q4.onnx": saying("q4!"),
    "own #1.onnx": saying("own"),
  });
  for (const place of [folder, `${folder}/`, pathToFileURL(folder)]) {
    assert.equal(await textFrom(place), "q4!");
    assert.equal(await textFrom(place, { file: "onnx/model.onnx" }), "abc");
    assert.equal(await textFrom(place, { file: "model.onnx" }), "abc");
    assert.equal(await textFrom(place, { file: "own #1.onnx" }), "own");
  }
  const merged = {
    ...abc,
    "onnx/model.onnx": undefined,
    "onnx/decoder_model_merged.onnx": saying("old"),
  };
  assert.equal(await textFrom(modelFolder(t, merged)), "old");
});

for (const worker of [false, true]) {
  test(`a URL keeps its query, and reports progress (worker: ${worker})`, async (t) => {
    const site = await startSite(t, answersFor(abc));
    const reports = [];
    const onProgress = (progress) => reports.push(progress);
    assert.equal(await textFrom(`${site.url}/m/?key=1`, { worker, onProgress }), "abc");
    assert.deepEqual(
      site.requests.filter((url) => !/^\/m\/\w.*\?key=1$/.test(url)),
      [],
    );
    const { length } = abc["onnx/model.onnx"];
    assert.deepEqual(reports.at(-1), { loaded: length, total: length });
  });

  test(`a load can be aborted (worker: ${worker})`, async (t) => {
    const controller = new AbortController();
    const site = await startSite(t, {
      ...answersFor(abc),
      "/m/onnx/model.onnx": () => controller.abort(),
    });
    await assert.rejects(
      textFrom(`${site.url}/m`, { worker, signal: controller.signal }),
      error("aborted"),
    );
  });
}

test("a file is absent if the server refuses it or sends its page, but not if it fails", async (t) => {
  const page = (response) =>
    response.writeHead(200, { "content-type": "text/html" }).end("<!doctype html>");
  const answers = {
    ...answersFor(abc),
    "/m/chat_template.jinja": page,
    "/m/onnx/model_q4.onnx": page,
    "/m/generation_config.json": 403,
  };
  const site = await startSite(t, answers);
  assert.equal(await textFrom(`${site.url}/m`), "abc");
  answers["/m/generation_config.json"] = 503;
  await assert.rejects(
    textFrom(`${site.url}/m`),
    error("fetchFailed", /generation_config.json.*503/),
  );
});

test("a folder that cannot serve says why", async (t) => {
  const refused = (files, code, message) =>
    assert.rejects(generatorFor(t, { ...abc, ...files }), error(code, message));
  await refused({ "tokenizer.json": undefined }, "fetchFailed", /tokenizer\.json.*resolve\/main/);
  await refused(
    { "onnx/model.onnx": undefined },
    "fetchFailed",
    /none of "onnx\/model_q4.onnx".*option file/,
  );
  await refused({ "config.json": "{ oops" }, "badModel", /^config\.json in /);
  await refused(
    { "tokenizer.json": "version https://git-lfs.github.com/spec/v1" },
    "badModel",
    /LFS/,
  );
  await refused({ "tokenizer.json": { model: {} } }, "badModel", /^tokenizer\.json cannot be used/);
  await refused({ "generation_config.json": { top_p: 7 } }, "badModel", /top_p .* is 7/);
  await assert.rejects(
    textFrom(join(modelFolder(t, abc), "onnx", "model.onnx")),
    error("fetchFailed", /Give the folder/),
  );
  await assert.rejects(loadGenerator(new Uint8Array(4)), error("badInput", /URL or a path/));
});

test("end tokens come from any of the configs", async (t) => {
  const textWith = (files) => textFrom(modelFolder(t, { ...abc, ...files }));
  assert.equal(await textWith({ "generation_config.json": { eos_token_id: [5, 99] } }), "ab");
  assert.equal(await textWith({ "generation_config.json": { stop_strings: ["bc"] } }), "a");
  assert.equal(await textWith({ "config.json": { text_config: { eos_token_id: 98 } } }), "a");
  const map = { eos_token: { content: "c" } };
  assert.equal(
    await textWith({ "tokenizer_config.json": undefined, "special_tokens_map.json": map }),
    "ab",
  );
});

test("the length of the context comes from any of the configs", async (t) => {
  const lengthWith = async (config, model_max_length) => {
    const files = { ...abc, "config.json": config, "tokenizer_config.json": { model_max_length } };
    return (await generatorFor(t, files)).contextLength;
  };
  assert.equal(await lengthWith({ n_positions: 1024 }, 5), 1024);
  assert.equal(await lengthWith({}, 5), 5);
  assert.equal(await lengthWith(undefined, 1e30), Infinity);
});

test("a folder from onnxruntime-genai's builder has one config for all", async (t) => {
  const built = (model, { filename = "own.onnx", ...rest } = {}) => ({
    ...model,
    "config.json": undefined,
    "onnx/model.onnx": undefined,
    "own.onnx": model["onnx/model.onnx"],
    "genai_config.json": {
      model: { context_length: 40, decoder: { filename, head_size: 4 }, ...rest },
      search: { do_sample: false, max_length: 40, temperature: 1, top_k: 1, top_p: 1 },
    },
  });
  const cacheShape = ["batch_size", 2, "past_sequence_length", "kv_cache_dim"];
  const chat = await generatorFor(t, built(transformer({ cacheShape })));
  assert.equal(chat.contextLength, 40);
  const tokensWith = async (options) =>
    (await readAll(chat.generate("Hi", { maxTokens: 8, ...options }))).tokens;
  const likeliest = await plainlyGenerated(bytesOf("Hi"), 8);
  assert.deepEqual(await tokensWith({}), likeliest);
  assert.notDeepEqual(await tokensWith({ temperature: 5, seed: 1 }), likeliest);

  // Phi-3 has a config.json too, which lacks the token that ends a turn.
  const phi = { ...built(abc, { eos_token_id: [5, 99] }), "config.json": { eos_token_id: 5 } };
  assert.equal(await textFrom(modelFolder(t, phi)), "ab");
  await assert.rejects(
    generatorFor(t, built(abc, { filename: "./own.onnx" })),
    error("fetchFailed", /has none of/),
  );
});

test("the chat template is found wherever it is kept", async (t) => {
  const template = "{% for m in messages %}\n{{ bos_token + m.content }}\n{% endfor %}\n!";
  const config = (chat_template) => ({
    "tokenizer_config.json": { bos_token: { content: "<s>" }, chat_template },
  });
  const expected = await plainlyGenerated([startToken, ...bytesOf("Hi\n!")], 6);
  // It would add a second start token, if it were asked to.
  const post_processor = {
    type: "TemplateProcessing",
    single: [{ SpecialToken: { id: "<s>" } }, { Sequence: { id: "A" } }],
  };
  for (const files of [
    config(template),
    config([
      { name: "tool_use", template: "no" },
      { name: "default", template },
    ]),
    { ...config("no"), "chat_template.jinja": template },
    { ...config("no"), "chat_template.jinja": `\ufeff${template}\n`.replaceAll("\n", "\r\n") },
    { ...config(), "chat_template.json": `\ufeff${JSON.stringify({ chat_template: template })}` },
  ]) {
    const chat = await generatorFor(t, {
      ...transformer(),
      ...files,
      "tokenizer.json": { ...byteTokenizer, post_processor },
    });
    assert.equal(chat.hasChatTemplate, true);
    for (const prompt of [hello, "Hi\n!"]) {
      const { tokens, stats } = await readAll(chat.generate(prompt, { maxTokens: 6 }));
      assert.deepEqual([stats.promptTokens, tokens], [5, expected]);
    }
  }
});

test("the chat template gets the caller's variables", async (t) => {
  const chat_template = "{% if enable_thinking is not false %}?{% endif %}>";
  const chat = await generatorFor(t, { ...abc, "tokenizer_config.json": { chat_template } });
  const lengthWith = async (templateVariables) =>
    (await readAll(chat.generate(hello, { templateVariables }))).stats.promptTokens;
  assert.equal(await lengthWith(undefined), 2);
  assert.equal(await lengthWith({ enable_thinking: false }), 1);
  await assert.rejects(lengthWith("x"), error("badInput", /templateVariables must be an object/));
});

test("a template that is missing, broken or displeased still leaves strings", async (t) => {
  for (const [chat_template, code, message] of [
    [undefined, "badInput", /no chat template/],
    ["{% for %}", "badModel", /template cannot be read/],
    ["{{ raise_exception('Roles must alternate') }}", "badInput", /Roles must alternate/],
  ]) {
    const chat = await generatorFor(t, { ...abc, "tokenizer_config.json": { chat_template } });
    assert.equal(chat.hasChatTemplate, chat_template !== undefined);
    await assert.rejects(readAll(chat.generate(hello)), error(code, message));
    await assert.rejects(readAll(chat.generate("")), error("badInput", /empty/));
    assert.equal((await readAll(chat.generate(">"))).text, "abc");
  }
});

test("an empty string is continued from the start token", async (t) => {
  const chat = await generatorFor(t, transformer());
  const { tokens } = await readAll(chat.generate("", { maxTokens: 5 }));
  assert.deepEqual(tokens, await plainlyGenerated([startToken], 5));
});
