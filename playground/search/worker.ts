import type { Tokenizer } from "@huggingface/tokenizers";
import { expose } from "comlink";
import { load, type Model, type Progress } from "fourlane";
import { sentencesOf, startSplitter } from "./sentences.ts";
import { loadTokenizer } from "./tokenizer.ts";

declare const hubUrl: string;

export interface Ranking {
  matches: { text: string; score: number }[];
  /** Of the text's sentences. */
  done: number;
  total: number;
  /** For the query. */
  milliseconds: number;
}

const folder = `${hubUrl}/Xenova/all-MiniLM-L6-v2/resolve/main`;
/** The longest text that the model is meant for. */
const maxTokens = 256;

let tokenizer: Tokenizer;
let model: Model;
let split = { text: "", sentences: [] as string[] };
let vectors = new Map<string, Float32Array>();

/** The mean of the text's token vectors, scaled to length one. */
function embed(text: string): Float32Array {
  const { ids } = tokenizer.encode(text.slice(0, 16 * maxTokens));
  if (ids.length > maxTokens) ids.splice(maxTokens - 1, ids.length - maxTokens);
  const feeds = {
    input_ids: [ids],
    attention_mask: [ids.map(() => 1)],
    token_type_ids: [ids.map(() => 0)],
  };
  const tokens = model.run(feeds).last_hidden_state?.data as Float32Array;
  const sum = new Float32Array(tokens.length / ids.length);
  tokens.forEach((value, i) => {
    sum[i % sum.length] = (sum[i % sum.length] as number) + value;
  });
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

const api = {
  async start(onProgress: (progress: Progress) => void): Promise<void> {
    [model, tokenizer] = await Promise.all([
      load(`${folder}/onnx/model_quantized.onnx`, { threads: 1, cache: true, onProgress }),
      loadTokenizer(`${folder}/tokenizer.json`),
      startSplitter(),
    ]);
  },

  /** Reads new sentences for only a moment, so that a long text does not hold up typing. */
  rank(text: string, query: string): Ranking {
    if (text !== split.text) split = { text, sentences: sentencesOf(text) };
    const { sentences } = split;
    const [known, end] = [vectors, performance.now() + 150];
    vectors = new Map();
    for (const sentence of sentences) {
      const vector = known.get(sentence) ?? (performance.now() < end ? embed(sentence) : undefined);
      if (vector) vectors.set(sentence, vector);
    }
    const start = performance.now();
    const wanted = embed(query);
    const matches = [...vectors].map(([text, vector]) => ({
      text,
      score: vector.reduce((dot, x, i) => dot + x * (wanted[i] as number), 0),
    }));
    return {
      matches: query.trim() ? matches.sort((a, b) => b.score - a.score).slice(0, 7) : [],
      done: vectors.size,
      total: sentences.length,
      milliseconds: performance.now() - start,
    };
  },
};

export type SearchApi = typeof api;
expose(api);
