// Compares the operators on strings with onnxruntime-web's, on drawn texts and patterns.
import assert from "node:assert/strict";
import { test } from "node:test";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { randomNumbers } from "../models/inputs.mjs";
import { startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { combinations } from "./cases.mjs";
import { scalar, tensor } from "./tensors.mjs";

const engine = await startEngine();
const random = randomNumbers(1);
const below = (count) => Math.floor(((random() + 1) / 2) * count);
const oneOf = (choices) => choices[below(choices.length)];
const several = (length, make) => Array.from({ length }, make);

const strings = (data, shape = [data.length]) => ({ type: "string", shape, data });
const characters = [..."aabbcAB1_ -.\nÉéσςΣk\u212a中😀"];
const text = (most) => several(below(most + 1), () => oneOf(characters)).join("");
const texts = (count, most) => several(count, () => text(most));

async function agree(op, inputs, attributes = {}, types = ["string"]) {
  const feeds = Object.fromEntries(inputs.map((input, i) => [`x${i}`, input]));
  const outputs = Object.fromEntries(types.map((type, i) => [`y${i}`, [type]]));
  const bytes = writeOnnx({
    opset: 21,
    inputs: Object.fromEntries(inputs.map(({ type }, i) => [`x${i}`, [type]])),
    outputs,
    nodes: [{ op, inputs: Object.keys(feeds), outputs: Object.keys(outputs), attributes }],
  });
  const model = engine.loadSync(bytes);
  const shown = (results) => [
    op,
    attributes,
    Object.values(results).map(({ shape, data }) => [[...shape], [...data]]),
  ];
  assert.deepEqual(
    shown(model.run(feeds)),
    shown(await outputsIn(loadInOnnxRuntime, bytes, feeds)),
  );
  model.dispose();
}

const atoms = String.raw`a b A σ é k . \w \W \d \s \S [ab] [^a] [a-cé] []a] [a-] [\W1] [^\PL]
  [[:alpha:]] [[:^lower:]1] \pL \p{Lu} \p{^Greek} \p{Han} ^ $ \b \A \z \. \- \n \x61 \141 \x{1F600}
  \Qa.\E { (?i)k (?s). (?m)^ (?-i)a`.split(/\s+/);
const repetitions = ["", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,}", "*?", "+?", "{0}"];
let groups = 0;

function pattern(depth) {
  const group = () => `${oneOf(["(", "(?:", "(?i:", `(?P<n${groups++}>`])}${pattern(depth - 1)})`;
  const piece = () => (depth > 0 && below(4) === 0 ? group() : oneOf(atoms)) + oneOf(repetitions);
  return several(oneOf([1, 1, 2]), () => several(1 + below(3), piece).join("")).join("|");
}

const tokenize = (input, attributes) =>
  agree("com.microsoft.Tokenizer", [input], {
    mark: below(2),
    mincharnum: 1,
    pad_value: "#",
    ...attributes,
  });

test("drawn patterns match whole strings, and find tokens", async () => {
  for (let i = 0; i < 60; i++) {
    const drawn = pattern(2);
    await agree("RegexFullMatch", [strings(texts(150, 3))], { pattern: drawn }, ["bool"]);
    await tokenize(strings(texts(3, 30)), { tokenexp: drawn, mincharnum: 1 + below(2) });
  }
});

test("a pattern with more states than are kept still matches", async () => {
  const input = strings(several(20, () => several(900, () => oneOf("abé")).join("")));
  await agree("RegexFullMatch", [input], { pattern: ".*a.{13}" }, ["bool"]);
  await tokenize(input, { tokenexp: "(.*a.{13}c|ab{3})" });
});

test("Tokenizer takes the longest alternative, separators in turn, and single characters", async () => {
  await tokenize(strings(["pi is 3.14"]), { tokenexp: String.raw`\d+|\d+\.\d+` });
  await tokenize(strings(texts(4, 20), [2, 2]), { tokenexp: "." });
  for (const separators of [[""], [" "], [" ", "a+", "\\."], ["a|ab", "^b"], [" *"]])
    await tokenize(strings(texts(6, 30), [2, 3]), { separators });
  await tokenize(strings(texts(6, 30)), { separators: ["a", "b"], mincharnum: 3 });
  for (const input of [strings([]), strings([], [2, 0]), strings(["", ""])])
    await tokenize(input, { tokenexp: "a", mark: 1 });
});

test("StringSplit", async () => {
  const lines = texts(4, 20).map((line) => line.replaceAll("\n", " "));
  const input = strings([...lines, "", "  a  b c "], [2, 3]);
  for (const attributes of combinations({ delimiter: ["", " ", "aa", "é"], maxsplit: [-1, 0, 2] }))
    await agree("StringSplit", [input], attributes, ["string", "int64"]);
});

test("StringNormalizer", async () => {
  const words = ["The", "the", "ÉTÉ", "Привет 😀", "", "x Y@[`{"];
  const choices = { case_change_action: ["NONE", "LOWER", "UPPER"], is_case_sensitive: [0, 1] };
  for (const attributes of combinations(choices))
    await agree("StringNormalizer", [strings(words, [1, 6])], {
      ...attributes,
      stopwords: ["the", "été"],
    });
  await agree("StringNormalizer", [strings(["a", "A"])], { stopwords: ["a"] });
});

test("TfIdfVectorizer counts n-grams of strings", async () => {
  const input = strings(
    several(60, () => oneOf(["a", "b", "é", "", "other"])),
    [3, 20],
  );
  const vocabulary = {
    pool_strings: ["a", "é", "", "a", "b", "b", "é"],
    ngram_counts: [0, 3],
    ngram_indexes: [4, 0, 1, 2, 3],
    min_gram_length: 1,
    max_gram_length: 2,
    max_skip_count: 0,
  };
  const count = (tokens, attributes) =>
    agree("TfIdfVectorizer", [tokens], { ...vocabulary, ...attributes }, ["float32"]);
  for (const attributes of combinations({ mode: ["TF", "IDF"], max_skip_count: [0, 2] }))
    await count(input, attributes);
  // The weights are in the order of the pool, and not of the columns, which may have gaps.
  const weights = { floats: [2, 3, 0.5, -1, 7] };
  for (const mode of ["TF", "IDF", "TFIDF"]) {
    await count(input, { mode, weights });
    await count(input, { mode, weights, ngram_indexes: [9, 0, 1, 5, 3], min_gram_length: 2 });
    await count(strings(["a"], []), { mode, weights });
  }
});

test("MurmurHash3 of strings and of numbers", async () => {
  const doubles = { type: "float64", shape: [2], data: Float64Array.of(1, -2.5) };
  for (const input of [strings(texts(40, 12)), tensor("int32", [1, -2]), doubles]) {
    await agree("com.microsoft.MurmurHash3", [input], {}, ["uint32"]);
    await agree("com.microsoft.MurmurHash3", [input], { positive: 0, seed: 42 }, ["int32"]);
  }
});

test("Cast to strings and back", async () => {
  const ties = [1234567.25, 1234567.75, 99999999.5, 1.23456785];
  const special = [0, -0, 100, 0.1, 1e-4, 1e-5, 1e7, 1e8, 5e-324, Number.NaN, Infinity, -Infinity];
  const drawn = several(500, () => random() * 10 ** (below(60) - 30));
  const reals = [...ties, ...special, ...drawn, Number.MAX_VALUE];
  for (const input of [
    tensor("float32", reals),
    { type: "float64", shape: [reals.length], data: Float64Array.from(reals) },
    tensor("int64", [-(2n ** 63n), 0, 7]),
    tensor("int8", [-128, 65]),
    tensor("bool", [0, 1]),
  ])
    await agree("Cast", [input], { to: 8 });

  const whole = ["1", " -12", "+3", "100.5", "300", "-9223372036854775808"];
  const numerals = [
    ...whole,
    ".5",
    "5.",
    "-0",
    "1E8",
    "1e",
    "INF",
    "-inf",
    "NaN",
    ...drawn.map(String),
  ];
  await agree("Cast", [strings(numerals)], { to: 1 }, ["float32"]);
  await agree("Cast", [strings(numerals)], { to: 11 }, ["float64"]);
  await agree("Cast", [strings(whole)], { to: 7 }, ["int64"]);
  await agree("Cast", [strings(whole)], { to: 2 }, ["uint8"]);
});

test("operators that compare, join and move strings", async () => {
  const x = strings(texts(12, 1), [4, 3]);
  const row = strings(x.data.slice(0, 3));
  const list = (...values) => tensor("int64", values);
  await agree("Equal", [x, row], {}, ["bool"]);
  await agree("StringConcat", [row, x]);
  await agree("Where", [tensor("bool", [0, 1, 1, 0], [4, 1]), x, row]);
  for (const attributes of [{}, { sorted: 0 }, { axis: 0 }, { axis: 1 }])
    await agree("Unique", [x], attributes, ["string", "int64", "int64", "int64"]);
  await agree("Transpose", [x]);
  await agree("Tile", [x, list(2, 2)]);
  await agree("Expand", [row, list(2, 1)]);
  await agree("Slice", [x, list(3), list(0), list(0), list(-2)]);
  await agree("Split", [x], { num_outputs: 2 }, ["string", "string"]);
  await agree("Compress", [x, tensor("bool", [1, 0, 1])], { axis: 1 });
  await agree("GatherND", [x, tensor("int64", [3, 1], [2, 1])]);
  await agree("ScatterND", [x, list(2), row]);
  await agree("ReverseSequence", [x, list(2, 4, 1)]);
  await agree("OneHot", [list(2, 0), scalar("int64", 3), strings(["off", "on"])]);
});
