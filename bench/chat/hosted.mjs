// The contenders that run in wasm. This module loads in Node and in a page.
import { loadGenerator } from "fourlane/text";
import { readModel } from "../../tests/models/read_model.mjs";
import { generatedTokens } from "./cases.mjs";
import { loadArguments, samplerOf } from "./driver.mjs";

/**
 * By name, since a page cannot hand them out.
 * @type {Map<string, import("./cases.mjs").Contender>}
 */
const contenders = new Map();

/**
 * @param {string} name
 * @param {string} folder
 * @param {import("fourlane/text").GeneratorOptions} options
 */
export async function openFourlane(name, folder, options) {
  const chat = await loadGenerator(folder, options);
  contenders.set(name, {
    async sample({ text, prompt, keepsPrompt }) {
      if (!keepsPrompt) await chat.reset();
      const reply = chat.generate(text, { maxTokens: generatedTokens, temperature: 0 });
      for await (const _ of reply);
      const { promptTokens, reusedTokens, promptMs, decodeMs } = reply.stats;
      if (promptTokens !== prompt.length || (reusedTokens > 0 && !keepsPrompt))
        throw new Error(`${name} did not read the whole prompt: ${JSON.stringify(reply.stats)}`);
      return { promptMs, decodeMs, tokens: [...reply.tokens] };
    },
  });
}

/**
 * @param {string} name
 * @param {string} moduleUrl
 * @param {string} gguf
 * @param {import("./driver.mjs").Attention} attention
 */
export async function openLlamaCpp(name, moduleUrl, gguf, attention) {
  const { ccall, FS } = await (await import(moduleUrl)).default();
  const path = "/model.gguf";
  FS.writeFile(path, await readModel(gguf));
  const types = ["string", "number", "number", "number"];
  ccall("load", null, types, [path, ...loadArguments(1, attention)]);
  const sample = samplerOf((request) => ccall("generate", "string", ["string"], [request]));
  contenders.set(name, { sample });
}

/** @param {string} name @param {import("./cases.mjs").Work} work */
export const sample = (name, work) => contenders.get(name)?.sample(work);
