// What the JSON files of a model's folder say, read as transformers reads them.

import { FourlaneError } from "../base/errors.ts";
import { type Folder, type Json, optional } from "./folder.ts";
import { problemWith, type Settings } from "./request.ts";

export interface Configs {
  /** Of config.json, the part about the language model. */
  readonly model: Json;
  /** The ONNX file, if a config names one. */
  readonly modelFile: string | undefined;
  readonly tokenizer: Json;
  readonly tokenizerConfig: Json;
  /** Such as `{ eos_token: "</s>" }`. */
  readonly specialTokens: Readonly<Record<string, string>>;
  readonly chatTemplate: string | undefined;
  readonly contextLength: number;
  readonly endTokens: readonly number[];
  readonly samples: boolean;
  readonly defaults: Settings;
}

const settingNames = {
  max_new_tokens: "maxTokens",
  temperature: "temperature",
  top_k: "topK",
  top_p: "topP",
  repetition_penalty: "repetitionPenalty",
  stop_strings: "stop",
} as const;

function defaultsOf(generation: Json): Settings {
  const defaults: Record<string, unknown> = {};
  for (const [key, name] of Object.entries(settingNames)) {
    const value = generation[key];
    // vLLM writes -1 for no limit.
    if (value === undefined || value === null || (name === "topK" && value === -1)) continue;
    const problem = problemWith(name, value);
    if (problem) throw new FourlaneError("badModel", `${key} in the model's configs ${problem}`);
    defaults[name] = value;
  }
  return defaults;
}

/** The first that is a size. transformers writes 1e30 for a length that it does not know. */
export function firstSize(...values: unknown[]): number | undefined {
  return values.find((value) => Number.isSafeInteger(value) && Number(value) > 0) as number;
}

/** A token is given as its text, or as an object with that as its `content`. */
function specialTokensOf(config: Json): Record<string, string> {
  const tokens = Object.entries(config).map(([key, token]) => [
    key,
    Object(token).content ?? token,
  ]);
  return Object.fromEntries(
    tokens.filter(([key, token]) => key.endsWith("_token") && typeof token === "string"),
  );
}

/** A config holds one template, or a list of named ones. */
function defaultTemplate(config: Json | undefined): string | undefined {
  const given = config?.chat_template;
  const template = Array.isArray(given)
    ? given.find((each) => each?.name === "default")?.template
    : given;
  return typeof template === "string" ? template : undefined;
}

/** What a genai_config.json of onnxruntime-genai says, under the names that transformers uses. */
function fromGenai(config: Json): { model: Json; generation: Json; file: string | undefined } {
  const { decoder, context_length, eos_token_id } = Object(config.model);
  const { filename, head_size, num_attention_heads, num_key_value_heads } = Object(decoder);
  const search = Object(config.search);
  // Older builders write a top_k of 1 for every model, which would undo a caller's temperature.
  const top_k = search.top_k === 1 && !search.do_sample ? undefined : search.top_k;
  return {
    model: {
      head_dim: head_size,
      max_position_embeddings: context_length,
      num_attention_heads,
      num_key_value_heads,
    },
    generation: { ...search, top_k, eos_token_id },
    // A config must not lead out of its folder.
    file: typeof filename === "string" && /^[^/\\]+\.onnx$/.test(filename) ? filename : undefined,
  };
}

async function readTokenizer(folder: Folder): Promise<Json> {
  try {
    return await folder.json("tokenizer.json");
  } catch (error) {
    if (!(error instanceof FourlaneError) || error.code !== "fetchFailed") throw error;
    const hint =
      'Give the folder that holds this file. On the hub, its URL ends in "/resolve/main"';
    throw new FourlaneError(error.code, `${error.message}. ${hint}`, { cause: error.cause });
  }
}

export async function readConfigs(folder: Folder): Promise<Configs> {
  const json = (file: string): Promise<Json | undefined> => optional(folder.json(file));
  const others = Promise.all([
    json("config.json"),
    json("generation_config.json"),
    json("tokenizer_config.json"),
    optional(folder.text("chat_template.jinja")),
  ]);
  // If the folder itself is wrong, the tokenizer's error is the one to show.
  others.catch(() => {});
  const tokenizer = await readTokenizer(folder);
  const [config, generationConfig, tokenizerConfig = {}, templateFile] = await others;

  // The builder of onnxruntime-genai writes this file in the place of the first two.
  const genaiConfig = config && generationConfig ? undefined : await json("genai_config.json");
  const genai = genaiConfig && fromGenai(genaiConfig);
  const model: Json = { ...genai?.model, ...config, ...(config?.text_config as Json | undefined) };
  // Older models keep these settings in config.json.
  const generation = generationConfig ?? genai?.generation ?? model;
  const namesTokens = "bos_token" in tokenizerConfig && "eos_token" in tokenizerConfig;
  const tokenMap = namesTokens ? undefined : await json("special_tokens_map.json");
  const lengths = [
    model.max_position_embeddings,
    model.n_positions,
    model.max_seq_len,
    model.n_ctx,
  ];
  return {
    model,
    modelFile: genai?.file,
    tokenizer,
    tokenizerConfig,
    specialTokens: { ...specialTokensOf(tokenMap ?? {}), ...specialTokensOf(tokenizerConfig) },
    chatTemplate:
      templateFile ??
      defaultTemplate(tokenizerConfig) ??
      defaultTemplate(await json("chat_template.json")),
    contextLength: firstSize(...lengths, tokenizerConfig.model_max_length) ?? Infinity,
    endTokens: [generation.eos_token_id ?? model.eos_token_id]
      .flat()
      .filter(Number.isInteger) as number[],
    samples: generation.do_sample === true,
    defaults: defaultsOf(generation),
  };
}
