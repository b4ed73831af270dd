// The model that the fields name. `fourlane/text` brings its own worker.
import { type ChatMessage, loadGenerator, type TextGenerator } from "fourlane/text";
import { withMeter } from "../download_meter.ts";
import { byId, field, isValid, say, sentenceOf } from "../page.ts";
import { keepFields } from "../storage.ts";
import { type Adapter, adapterOf } from "./adapters.ts";
import { folderUrl } from "./source.ts";

declare const firstChatModel: string;

let loaded:
  | { generator: TextGenerator; name: string; device: string; adapter: Adapter | undefined }
  | undefined;

const chosenUrl = (): string => folderUrl(field("chat-model").value);
const chosenFile = (): string | undefined => field("chat-file").value.trim() || undefined;

/** Tells one model from another, on whichever device. */
export const chosenName = (): string =>
  JSON.stringify([chosenUrl().replace(/\/$/, ""), chosenFile()]);

const bytesOf = async (adapter: Adapter | undefined): Promise<Uint8Array | undefined> =>
  adapter && new Uint8Array(await adapter.file.arrayBuffer());

/** Loads the chosen model and gives it that adapter or none, as far as that is not done. */
export async function modelWith(
  adapter: Adapter | undefined,
  signal: AbortSignal,
): Promise<TextGenerator> {
  const [name, url, file] = [chosenName(), chosenUrl(), chosenFile()];
  const device = field("chat-device").value as "cpu" | "webgpu" | "auto";
  if (loaded?.name !== name || loaded.device !== device) {
    // First, since a phone has no room for two.
    loaded?.generator.dispose();
    loaded = undefined;
    say("chat-status", "Loading the model…");
    const options = { device, file, threads: "auto", cache: true, signal } as const;
    const generator = await withMeter("chat", async (onProgress) =>
      loadGenerator(url, { ...options, adapter: await bytesOf(adapter), onProgress }),
    );
    loaded = { generator, name, device, adapter };
  } else if (loaded.adapter !== adapter) {
    say("chat-status", "Loading the model…");
    await loaded.generator.setAdapter((await bytesOf(adapter)) ?? null);
    loaded.adapter = adapter;
  }
  return loaded.generator;
}

/** The chosen model, for work in which its adapter has no part. */
export const modelAsItIs = (signal: AbortSignal): Promise<TextGenerator> =>
  modelWith(loaded?.name === chosenName() ? loaded.adapter : undefined, signal);

/** The loaded model has come by this adapter through `fineTune`. */
export function noteLearned(adapter: Adapter): void {
  if (loaded) loaded.adapter = adapter;
}

/** The chosen model, with what it has learned. */
export async function chosenModel(signal: AbortSignal): Promise<TextGenerator> {
  const generator = await modelWith(await adapterOf(chosenName()), signal).catch((error) => {
    if (error.code !== "badCheckpoint") throw error;
    throw new Error(`${sentenceOf(error)} Press Forget to use the model without its adapter`);
  });
  const place = generator.device === "cpu" ? "CPU" : "GPU";
  const taught = generator.hasAdapter ? ", and answers with what it has learned" : "";
  const kind = generator.hasChatTemplate
    ? ""
    : " It has no chat template, so it continues each message by itself.";
  say("chat-status", `The model runs on the ${place}${taught}.${kind}`);
  return generator;
}

export function withSystemPrompt(messages: ChatMessage[]): ChatMessage[] {
  const content = field("system").value.trim();
  const hasOwn = messages[0]?.role === "system";
  return content && !hasOwn ? [{ role: "system", content }, ...messages] : messages;
}

export const areFieldsValid = (): boolean => isValid("chat-loader") && isValid("chat-settings");

keepFields("chat-model", "system", "temperature", "max-tokens", "chat-device", "chat-file");
field("chat-model").value ||= firstChatModel;
byId<HTMLDetailsElement>("chat-details").open = matchMedia("(min-width: 52rem)").matches;
