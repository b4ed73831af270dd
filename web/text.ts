// `fourlane/text`: a language model with its tokenizer, its chat template and a sampler.
export type { ErrorCode } from "./base/errors.ts";
export { FourlaneError } from "./base/errors.ts";
export { clearCache } from "./model/cache.ts";
export type { Generation, GenerationStats } from "./text/generation.ts";
export type { TextGenerator } from "./text/generator.ts";
export type { GeneratorOptions } from "./text/load.ts";
export { loadGenerator } from "./text/load.ts";
export type { ChatMessage, GenerateOptions } from "./text/request.ts";
export type {
  FineTuneExample,
  FineTuneOptions,
  FineTuneProgress,
  FineTuneResult,
} from "./text/tuning/options.ts";
