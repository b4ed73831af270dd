// The loop from a prompt to text, in the thread that has the model.

import { FourlaneError } from "../base/errors.ts";
import { type FetcherFor, outerFetchers } from "../io/cache_hooks.ts";
import { withCache } from "../model/cache.ts";
import type { DeviceModel } from "../model/device_model.ts";
import { type LoadOptions, load } from "../model/load.ts";
import type { Model } from "../model/model.ts";
import { type Configs, readConfigs } from "./configs.ts";
import { Decoder } from "./decoder.ts";
import { letOthersRun } from "./event_loop.ts";
import { Folder } from "./folder.ts";
import type { GenerationStats } from "./generation.ts";
import { keepingIn } from "./kept_files.ts";
import { importLibraries } from "./libraries.ts";
import type { Job, Pipeline, PipelineOptions, Step, Traits } from "./protocol.ts";
import type { Settings } from "./request.ts";
import { Sampler, type Sampling } from "./sampler.ts";
import { TextStream } from "./text_stream.ts";
import { Vocabulary } from "./vocabulary.ts";

/** What transformers takes where a model's configs say nothing. */
const usualSampling: Sampling = { temperature: 1, topK: 50, topP: 1, repetitionPenalty: 1 };

class LocalPipeline implements Pipeline {
  readonly #model: Model | DeviceModel;
  readonly #vocabulary: Vocabulary;
  readonly #decoder: Decoder;
  readonly #configs: Omit<Configs, "tokenizer">;

  /** The tokenizer's JSON is large, and has served. */
  constructor(
    model: Model | DeviceModel,
    vocabulary: Vocabulary,
    { tokenizer: _, ...configs }: Configs,
  ) {
    this.#model = model;
    this.#vocabulary = vocabulary;
    this.#decoder = new Decoder(model, configs.model);
    this.#configs = configs;
  }

  get traits(): Traits {
    const { contextLength, chatTemplate } = this.#configs;
    return {
      device: this.#model.device,
      contextLength,
      hasChatTemplate: chatTemplate !== undefined,
    };
  }

  #samplingFor(settings: Settings): Sampling {
    const { samples, defaults } = this.#configs;
    const draws = samples || "topK" in settings || "topP" in settings;
    return { ...usualSampling, ...defaults, ...(!draws && { temperature: 0 }), ...settings };
  }

  #endTokensFor({ stopTokens = [] }: Settings): Set<number> {
    return new Set([
      ...this.#configs.endTokens,
      ...this.#vocabulary.special("eos_token"),
      ...stopTokens.map((token) => this.#vocabulary.idOf(token)),
    ]);
  }

  /** Undefined once the signal has fired. */
  async #logitsAfter(tokens: number[], signal: AbortSignal): Promise<Float32Array | undefined> {
    for (;;) {
      await letOthersRun();
      if (signal.aborted) return undefined;
      const logits = await this.#decoder.advance(tokens);
      if (logits) return logits;
    }
  }

  async generate(job: Job, onStep: (step: Step) => void, signal: AbortSignal): Promise<void> {
    const { prompt, settings } = job;
    const { contextLength, defaults } = this.#configs;
    if (job.resets) this.#decoder.reset();
    const tokens = this.#vocabulary.encode(prompt, settings.templateVariables);
    const promptTokens = tokens.length;
    const room = contextLength - promptTokens;
    const tooLong = (problem: string): FourlaneError =>
      new FourlaneError(
        "limit",
        `the prompt has ${promptTokens} tokens, and the model's context holds ${contextLength}, so ${problem}`,
      );
    if (room < 1)
      throw tooLong("there is no room for more. Shorten the prompt, or drop early messages");

    const asked = settings.maxTokens ?? Math.min(defaults.maxTokens ?? room, room);
    const maxTokens = asked === Infinity ? room : asked;
    const endTokens = this.#endTokensFor(settings);
    const sampler = new Sampler(this.#samplingFor(settings), tokens);
    const stops = [settings.stop ?? defaults.stop ?? []].flat();
    const stream = new TextStream(
      this.#vocabulary,
      typeof prompt === "string" ? tokens : [],
      stops,
    );

    const start = performance.now();
    const reusedTokens = await this.#decoder.rewindTo(tokens);
    let promptMs: number | undefined;
    let finishReason: GenerationStats["finishReason"];
    for (let count = 1; finishReason === undefined; count++) {
      if (count > room)
        throw tooLong(
          `the text ends after ${room} of the ${maxTokens} tokens that maxTokens allows`,
        );
      const logits = await this.#logitsAfter(tokens, signal);
      if (logits === undefined) return;
      const token = sampler.next(logits);
      tokens.push(token);
      const isEnd = endTokens.has(token);
      let text = isEnd ? "" : stream.add(token);
      if (isEnd || stream.hasMetStop) finishReason = "stop";
      else if (count === maxTokens) finishReason = "length";
      if (finishReason || count === room) text += stream.end(!isEnd);
      const elapsed = performance.now() - start;
      promptMs ??= elapsed;
      const decodeMs = elapsed - promptMs;
      const stats = { promptTokens, reusedTokens, tokens: count, promptMs, decodeMs, finishReason };
      onStep({ token, text, stats });
    }
  }

  dispose(): void {
    this.#model.dispose();
  }
}

/** `place` is the absolute path or URL of a model's folder. */
export function openPipeline(place: string, options: PipelineOptions): Promise<Pipeline> {
  const { file, files } = options;
  return withCache(
    place,
    options,
    (fetcherFor) =>
      openOnce(
        place,
        { ...options, cache: !!fetcherFor },
        fetcherFor ?? (files && keepingIn(files)),
      ),
    file,
  );
}

async function openOnce(
  place: string,
  options: PipelineOptions,
  fetcherFor: FetcherFor | undefined,
): Promise<Pipeline> {
  const { file, files: _, ...rest } = options;
  const folder = new Folder(place, options.signal, fetcherFor);
  const [configs, libraries] = await Promise.all([readConfigs(folder), importLibraries()]);
  const vocabulary = new Vocabulary(configs, libraries);
  const loadOptions = {
    ...rest,
    [outerFetchers]: fetcherFor,
    lastPosition: ["logits"],
  } as LoadOptions;
  const model = await load(await folder.findModel(file, configs.modelFile), loadOptions);
  try {
    return new LocalPipeline(model, vocabulary, configs);
  } catch (error) {
    model.dispose();
    throw error;
  }
}
