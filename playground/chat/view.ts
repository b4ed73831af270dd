// The chat view. `fourlane/text` brings its own worker.
import type { Progress } from "fourlane";
import { type ChatMessage, loadGenerator, type TextGenerator } from "fourlane/text";
import { escaped } from "../../web/base/messages.ts";
import { printable, replyText } from "../../web/tools/generation.ts";
import { bytesText } from "../../web/tools/units.mjs";
import { byId, say, sentenceOf } from "../page.ts";
import { folderUrl } from "./source.ts";
import { addBubble, clearBubbles } from "./transcript.ts";

declare const firstChatModel: string;

const draft = byId<HTMLTextAreaElement>("message");
const bar = byId<HTMLProgressElement>("chat-bar");
const field = (id: string): HTMLInputElement => byId<HTMLInputElement>(id);

/** `choice` tells whether the fields still name this model. */
let loaded: { generator: TextGenerator; choice: string } | undefined;
let history: ChatMessage[] = [];
/** The load or the reply that is under way. */
let busy: { controller: AbortController; done: Promise<void> } | undefined;

function showProgress({ loaded, total }: Progress): void {
  if (total) bar.value = loaded / total;
  else bar.removeAttribute("value");
  say("chat-bytes", `${bytesText(loaded)}${total ? ` of ${bytesText(total)}` : ""}`);
}

/** Loads the model that the fields name, unless it is loaded already. */
async function chosenModel(signal: AbortSignal): Promise<TextGenerator> {
  const url = folderUrl(field("chat-model").value);
  const device = field("chat-device").value as "cpu" | "webgpu" | "auto";
  const file = field("chat-file").value.trim() || undefined;
  const choice = JSON.stringify([url, device, file]);
  if (loaded?.choice !== choice) {
    // First, since a phone has no room for two.
    loaded?.generator.dispose();
    loaded = undefined;
    say("chat-status", "Loading the model…");
    showProgress({ loaded: 0, total: null });
    byId("chat-download").hidden = false;
    try {
      const options = { device, file, threads: "auto", signal, onProgress: showProgress } as const;
      loaded = { generator: await loadGenerator(url, options), choice };
    } finally {
      byId("chat-download").hidden = true;
    }
  }
  const { generator } = loaded;
  const kind = generator.hasChatTemplate
    ? ""
    : " It has no chat template, so it continues each message by itself.";
  say("chat-status", `The model runs on the ${generator.device === "cpu" ? "CPU" : "GPU"}.${kind}`);
  return generator;
}

function withSystemPrompt(messages: ChatMessage[]): ChatMessage[] {
  const content = field("system").value.trim();
  return content ? [{ role: "system", content }, ...messages] : messages;
}

/** If no reply comes, the message goes back to where it was written. */
async function reply(content: string, signal: AbortSignal): Promise<void> {
  const [asked, answer] = [addBubble("user", content), addBubble("assistant", "")];
  const messages = [...history, { role: "user", content }];
  let text = "";
  let note: string | undefined;
  try {
    const generator = await chosenModel(signal);
    const pieces = generator.generate(
      generator.hasChatTemplate ? withSystemPrompt(messages) : content,
      {
        temperature: field("temperature").valueAsNumber,
        maxTokens: field("max-tokens").valueAsNumber,
        signal,
      },
    );
    try {
      for await (const piece of pieces) {
        text += piece;
        answer.append(piece);
      }
      note = replyText(pieces.stats);
    } finally {
      if (text !== "") note ??= replyText(pieces.stats);
    }
  } finally {
    if (note === undefined) {
      asked.remove();
      answer.remove();
      draft.value = [content, draft.value].filter(Boolean).join("\n");
    } else {
      history = [...messages, { role: "assistant", content: text }];
      answer.finish(note);
      // A screen reader gets the reply whole, since it would stutter on the pieces.
      say("spoken", printable(text));
    }
  }
}

function start(work: (signal: AbortSignal) => Promise<unknown>): void {
  const controller = new AbortController();
  say("chat-error", "");
  say("spoken", "");
  say("send", "Stop");
  const done = work(controller.signal)
    .catch((error) => {
      say("chat-status", controller.signal.aborted ? "Stopped." : "");
      if (!controller.signal.aborted) say("chat-error", escaped(sentenceOf(error)));
    })
    .then(() => {
      busy = undefined;
      say("send", "Send");
    });
  busy = { controller, done };
}

async function stop(): Promise<void> {
  while (busy) {
    busy.controller.abort();
    await busy.done;
  }
}

/** Otherwise the browser points at the field that is wrong, which must then be in sight. */
function areFieldsValid(): boolean {
  const settings = byId<HTMLFormElement>("chat-settings");
  if (!settings.checkValidity()) byId<HTMLDetailsElement>("chat-details").open = true;
  return byId<HTMLFormElement>("chat-loader").reportValidity() && settings.reportValidity();
}

function send(): void {
  const content = draft.value.trim();
  if (busy || content === "" || !areFieldsValid()) return;
  draft.value = "";
  start((signal) => reply(content, signal));
}

field("chat-model").value ||= firstChatModel;
byId<HTMLDetailsElement>("chat-details").open = matchMedia("(min-width: 52rem)").matches;

byId("chat-loader").onsubmit = async (event) => {
  event.preventDefault();
  await stop();
  start(chosenModel);
  draft.focus();
};
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (busy) stop();
  else send();
};
draft.onkeydown = (event) => {
  // In an input method, Enter chooses a word.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing && !byId("chat-view").hidden) stop();
});
byId("new-chat").onclick = async () => {
  await stop();
  history = [];
  clearBubbles();
  say("chat-error", "");
  say("spoken", "");
  draft.focus();
};
for (const opener of byId("openers").querySelectorAll("button")) {
  opener.onclick = () => {
    draft.value = opener.textContent;
    // The opener is about to be hidden.
    draft.focus();
    send();
  };
}
