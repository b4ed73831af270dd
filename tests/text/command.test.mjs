// `fourlane generate`, against what `fourlane/text` writes for the same request.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/lib/paths.mjs";
import { which } from "../../scripts/lib/process.mjs";
import {
  bytesOf,
  contentsOf,
  endToken,
  modelFolder,
  reciter,
  transformer,
} from "../support/language_models.mjs";
import { startSite } from "../support/site.mjs";
import { generatorFor, readAll } from "./helpers.mjs";

const command = [process.execPath, join(root, "dist", "cli.js"), "generate"];
const files = transformer();
const endless = transformer({ contextLength: 1e6, ballast: 500 });
const user = (content) => ({ role: "user", content });

function launch(t, [program, ...args]) {
  const child = spawn(program, args, { env: { ...process.env, TERM: "xterm", SHELL: "/bin/sh" } });
  t.after(() => child.kill("SIGKILL"));
  const printed = { out: "", err: "" };
  for (const [name, stream] of Object.entries({ out: child.stdout, err: child.stderr }))
    stream.setEncoding("utf8").on("data", (text) => {
      printed[name] += text;
    });
  const ended = once(child, "close").then(([status]) => ({ status, ...printed }));
  let read = 0;
  /** Waits for the pattern in the output that earlier calls have not taken. */
  async function next(pattern) {
    for (;;) {
      const match = pattern.exec(printed.out.slice(read));
      if (match) {
        read += match.index + match[0].length;
        return match;
      }
      const news = await Promise.race([once(child.stdout, "data"), ended]);
      assert.ok(Array.isArray(news), `${pattern} never came: ${JSON.stringify(printed)}`);
    }
  }
  return { child, ended, next };
}

function generate(t, args, input = "") {
  const { child, ended } = launch(t, [...command, ...args]);
  child.stdin.end(input);
  return ended;
}

async function generateJson(t, args, input) {
  const { status, out, err } = await generate(t, [...args, "--json"], input);
  assert.equal(status, 0, err);
  return JSON.parse(out);
}

/** `script` gives the command a terminal. */
const withTerminal = { skip: process.platform !== "linux" || !which("script") };
function launchInTerminal(t, args) {
  const line = [...command, ...args].map((word) => `'${word}'`).join(" ");
  return launch(t, ["script", "-qec", `exec ${line}`, "/dev/null"]);
}

const answersFor = (folder) =>
  Object.fromEntries(contentsOf(folder).map(([name, contents]) => [`/${name}`, contents]));

test("only the reply goes to the output, and its speed to the errors", async (t) => {
  const chat = await generatorFor(t, files);
  const { text } = await readAll(chat.generate([user("Hi")], { maxTokens: 12 }));
  const { url } = await startSite(t, answersFor(files));
  const { status, out, err } = await generate(t, [url, "Hi", "--max-tokens", "12"], "not read");
  assert.deepEqual([status, out], [0, `${text}\n`]);
  assert.match(
    err,
    /^Prompt: 21 tokens in \S+ \S+\. Reply: 12 tokens, [\d.]+ tokens a second, cut off at the limit\.\n$/,
  );
});

test("each option changes the reply as it does in the library", async (t) => {
  const [chat, folder] = [await generatorFor(t, files), modelFolder(t, files)];
  const expected = (prompt, options) =>
    readAll(chat.generate(prompt, { maxTokens: 30, ...options }));
  const asked = [user("Hi")];
  const stop = (await expected(asked)).text.slice(9, 12);
  const drawn = { temperature: 5, seed: 7 };
  const cases = [
    ["", asked],
    ["--raw", "Hi"],
    ["--system Shout", [{ role: "system", content: "Shout" }, ...asked]],
    [`--stop ? --stop ${stop}`, asked, { stop }],
    ["--repetition-penalty 9", asked, { repetitionPenalty: 9 }],
    ["--temperature 5 --seed 7", asked, drawn],
    ["--temperature 5 --seed 7 --top-k 3", asked, { ...drawn, topK: 3 }],
    ["--temperature 5 --seed 7 --top-p 0.5", asked, { ...drawn, topP: 0.5 }],
  ];
  const replies = new Set();
  for (const [line, prompt, options] of cases) {
    const args = [folder, "Hi", "--max-tokens", "30", ...line.split(" ").filter(Boolean)];
    const { text, tokens, stats } = await generateJson(t, args);
    const wanted = await expected(prompt, options);
    assert.deepEqual(
      [text, tokens, stats.finishReason],
      [wanted.text, wanted.tokens, wanted.stats.finishReason],
      line,
    );
    replies.add(text);
  }
  assert.equal(replies.size, cases.length);
});

test("a piped prompt is the same however its file was saved", async (t) => {
  const args = [modelFolder(t, files), "--max-tokens", "12"];
  const summary = ({ tokens, stats }) => [stats.promptTokens, tokens];
  const clean = summary(await generateJson(t, [...args, "café\nau lait"]));
  const saved = "\ufeffcafé\r\nau lait\r\n";
  for (const encoding of ["utf8", "utf16le"])
    assert.deepEqual(summary(await generateJson(t, args, Buffer.from(saved, encoding))), clean);
  const { status, err } = await generate(t, args, Buffer.from("café", "latin1"));
  assert.equal(status, 6);
  assert.match(err, /standard input is not UTF-8/);
});

test("a reply cannot steer the terminal, and JSON has it exactly", async (t) => {
  const reply = "a\x1b[2J\x9b\x07\b\u202e\r\n\t🙂";
  const args = [modelFolder(t, reciter([...bytesOf(reply), endToken])), "x", "--raw"];
  const { out } = await generate(t, args);
  assert.equal(out, "a\\u001b[2J\\u009b\\u0007\\u0008\\u202e\n\t🙂\n");
  const json = await generate(t, [...args, "--json"]);
  assert.doesNotMatch(json.out.trimEnd(), /[\p{Cc}\u202e]/u);
  assert.equal(JSON.parse(json.out).text, reply);
});

test("a model without a chat template continues the prompt, from the file that is named", async (t) => {
  const recited = (text) => reciter([...bytesOf(text), endToken]);
  const folder = modelFolder(t, {
    ...recited("one"),
    "onnx/other.onnx": recited("two")["onnx/model.onnx"],
    "tokenizer_config.json": { eos_token: "</s>" },
  });
  const { out, err } = await generate(t, [folder, "x", "--file", "onnx/other.onnx"]);
  assert.equal(out, "two\n");
  assert.match(err, /no chat template/);
  const refused = await generate(t, [folder, "x", "--system", "Shout"]);
  assert.deepEqual([refused.status, refused.out], [2, ""]);
});

test("wrong usage is named before anything is downloaded", async (t) => {
  const { url, requests } = await startSite(t, {});
  const cases = [
    [[], /the prompt is empty/],
    [["two", "words"], /Put it in quotes/],
    [["x", "--max-tokens", "1.5"], /--max-tokens must be an integer above 0, but is 1.5/],
    [["x", "--temperature", ""], /--temperature must be a number of 0 or more, but is ""/],
    [["x", "--stop", ""], /--stop must not be empty/],
    [["x", "--precision", "best"], /--precision must be one of/],
    [["x", "--raw", "--system", "y"], /--system needs the chat template/],
    [["x", "--runs", "2"], /generate does not take --runs/],
  ];
  for (const [args, message] of cases) {
    const { status, err } = await generate(t, [url, ...args]);
    assert.match(err, message);
    assert.equal(status, 2);
  }
  assert.deepEqual(requests, []);
});

test("a missing model and a full context have their exit codes", async (t) => {
  const missing = await generate(t, [modelFolder(t, {}), "x", "--json"]);
  assert.deepEqual([missing.status, JSON.parse(missing.out).error.code], [3, "fetchFailed"]);
  const full = await generate(t, [modelFolder(t, files), "x".repeat(700), "--raw"]);
  assert.equal(full.status, 7);
  assert.match(full.err, /the prompt has 700 tokens/);
});

test("a reply comes as it is written, until Ctrl-C or until nobody reads it", async (t) => {
  const ways = [
    [(child) => child.kill("SIGINT"), 130],
    [(child) => child.stdout.destroy(), 0],
  ];
  for (const [stop, expected] of ways) {
    const { child, next, ended } = launch(t, [...command, modelFolder(t, endless), "Hi"]);
    await next(/[a-z]{3}/);
    stop(child);
    const { status, err } = await ended;
    assert.match(err, /tokens a second, stopped\.\n$/);
    assert.equal(status, expected);
  }
});

test("a terminal shows the download, which Ctrl-C stops", withTerminal, async (t) => {
  const model = files["onnx/model.onnx"];
  const half = (response) =>
    response
      .writeHead(200, { "content-length": model.length })
      .write(model.subarray(0, Math.ceil(model.length / 2)));
  const { url } = await startSite(t, { ...answersFor(files), "/onnx/model.onnx": half });
  const { child, next, ended } = launchInTerminal(t, [url, "Hi"]);
  await next(/\[#{15} {15}\] [\d.]+ kB of [\d.]+ kB/i);
  child.stdin.write("\x03");
  await next(/fourlane: aborted/);
  assert.equal((await ended).status, 130);
});

test("a chat on a terminal remembers its turns, and outlives an error", withTerminal, async (t) => {
  const chat = await generatorFor(t, files);
  const replyTo = async (...messages) =>
    (await readAll(chat.generate(messages, { maxTokens: 12 }))).text;
  const first = await replyTo(user("Hi"));
  const second = await replyTo(user("Hi"), { role: "assistant", content: first }, user("More"));
  const alone = await replyTo(user("More"));
  assert.notEqual(second, alone);

  const { child, next, ended } = launchInTerminal(t, [modelFolder(t, files), "--max-tokens", "12"]);
  async function enter(line) {
    await next(/> /);
    child.stdin.write(`${line}\r`);
  }
  await enter("Hi");
  await next(new RegExp(`\n${first}\r\nPrompt: 21 tokens in`));
  await enter("x".repeat(700));
  await next(/fourlane: limit/);
  await enter("More");
  await next(new RegExp(`\n${second}\r\nPrompt: \\d+ tokens, \\d+ of them reused`));
  await enter("/new");
  await enter("More");
  await next(new RegExp(`\n${alone}\r\n`));
  await enter("\x04");
  assert.equal((await ended).status, 0);
});

test("in a chat, Ctrl-C stops the reply, and at the prompt it leaves", withTerminal, async (t) => {
  const { child, next, ended } = launchInTerminal(t, [modelFolder(t, endless)]);
  await next(/> /);
  for (const line of ["Hi", "More"]) {
    child.stdin.write(`${line}\r`);
    await next(/\n[a-z]{3}/);
    child.stdin.write("\x03");
    await next(/, stopped\..*> /s);
  }
  child.stdin.write("\x03");
  assert.equal((await ended).status, 0);
});
