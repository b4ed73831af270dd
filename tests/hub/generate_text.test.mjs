// Runs the example on a model that recites a text, served as the hub would.
import assert from "node:assert/strict";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { floats, integers } from "../models/inputs.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { readJson, readTokenizer } from "./exported.mjs";
import { runGenerator } from "./text_generator.mjs";

const source = join(await hubFolders.generate_text(), "plain");
const tokenizer = readTokenizer(source);

/** Its cache grows by one in each run, and that length picks the token. It takes no positions. */
function reciter(tokens) {
  const [past, present] = ["past_key_values.0.key", "present.0.key"];
  const node = (op, inputs, output, attributes) => ({ op, inputs, outputs: [output], attributes });
  return writeOnnx({
    inputs: {
      input_ids: ["int64", [1, "length"]],
      attention_mask: ["int64", [1, "total"]],
      [past]: ["float32", ["past"]],
    },
    outputs: { logits: ["float32"], [present]: ["float32"] },
    constants: {
      tokens: integers([1, tokens.length], tokens),
      depth: integers([], [readJson(source, "config.json").vocab_size]),
      offAndOn: floats([2], Float32Array.of(0, 1)),
      entry: floats([1], Float32Array.of(0)),
    },
    nodes: [
      node("Shape", [past], "count"),
      node("Gather", ["tokens", "count"], "token", { axis: 1 }),
      node("OneHot", ["token", "depth", "offAndOn"], "logits"),
      node("Concat", [past, "entry"], present, { axis: 0 }),
    ],
  });
}

async function recite(t, text, ...options) {
  const folder = await mkdtemp(join(tmpdir(), "fourlane-"));
  t.after(() => rm(folder, { recursive: true }));
  await mkdir(join(folder, "onnx"));
  await writeFile(join(folder, "onnx", "model_q4.onnx"), reciter(tokenizer.encode(text).ids));
  const names = ["tokenizer.json", "tokenizer_config.json"];
  const files = Object.fromEntries(names.map((name) => [`/${name}`, join(source, name)]));
  const server = await serve({ folder, files });
  t.after(server.close);
  const { ok, stdout, output } = await runGenerator("Go on.", "--model", server.url, ...options);
  assert.ok(ok, output);
  assert.match(output, /Loading the model: 100%/);
  return stdout;
}

test("the example stops at the end token, or at the limit", async (t) => {
  const text = "one two three<|im_end|> four";
  assert.equal(await recite(t, text), "one two three\n");
  assert.equal(await recite(t, text, "--limit", "2"), "one two\n");
});

test("the example prints whole characters only", async (t) => {
  assert.ok(tokenizer.encode("🦩").ids.length > 1);
  assert.equal(await recite(t, "🦩 naïve 鶴<|im_end|>"), "🦩 naïve 鶴\n");
  assert.equal(await recite(t, "one🦩", "--limit", "2"), "one\n");
});

test("the example drops control characters, but for line feeds and tabs", async (t) => {
  const text = "a\u001b[2Jb\u0007\r\n\tc\u009b\u202ed<|im_end|>";
  assert.equal(await recite(t, text), "a[2Jb\n\tcd\n");
});

test("the example explains a missing prompt or model", async () => {
  const bare = await runGenerator("--model", source);
  assert.ok(!bare.ok);
  assert.match(bare.output, /^usage: /);
  const lost = await runGenerator("Go on.", "--model", join(source, "missing"));
  assert.ok(!lost.ok);
  assert.match(lost.output, /Could not load .*missing/);
});
