// The chat view: its conversation.
import { printable, replyText } from "../../web/tools/generation.ts";
import { byId, field, isPlainEnter, say } from "../page.ts";
import { keep, keepFields, recall } from "../storage.ts";
import { addCorrection } from "./examples.ts";
import { areFieldsValid, chosenModel, withSystemPrompt } from "./model.ts";
import "./teaching.ts";
import { addBubble, type Bubble, clearBubbles } from "./transcript.ts";
import { busyWith, isHeldByTeaching, start, startInstead, stop } from "./work.ts";

interface Turn {
  role: "user" | "assistant";
  content: string;
}

const draft = byId<HTMLTextAreaElement>("message");
let history = recall("conversation", isConversation) ?? [];

function isConversation(value: unknown): value is Turn[] {
  const isTurn = ({ role, content }: Turn): boolean =>
    ["user", "assistant"].includes(role) && typeof content === "string";
  return Array.isArray(value) && value.every(isTurn);
}

/** A correction takes the answer's place in the conversation, and becomes an example. */
function offerCorrection(bubble: Bubble, question: string, answer: Turn): void {
  bubble.onCorrection((content) => {
    answer.content = content;
    keep("conversation", history);
    addCorrection(question, content);
    say("chat-status", "Your answer is now an example. Press Teach for the model to learn it.");
  });
}

/** If no reply comes, the message goes back to where it was written. */
async function reply(content: string, signal: AbortSignal): Promise<void> {
  const [asked, answer] = [addBubble("user", content), addBubble("assistant", "")];
  const messages: Turn[] = [...history, { role: "user", content }];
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
    const origin = generator.hasAdapter ? "As taught. " : "";
    try {
      for await (const piece of pieces) {
        text += piece;
        answer.append(piece);
      }
      note = origin + replyText(pieces.stats);
    } finally {
      if (text !== "") note ??= origin + replyText(pieces.stats);
    }
  } finally {
    if (note === undefined) {
      asked.remove();
      answer.remove();
      draft.value = [content, draft.value].filter(Boolean).join("\n");
    } else {
      const turn: Turn = { role: "assistant", content: text };
      history = [...messages, turn];
      answer.finish(note);
      offerCorrection(answer, content, turn);
      // A screen reader gets the reply whole, since it would stutter on the pieces.
      say("spoken", printable(text));
      keep("conversation", history);
    }
    keep("message", draft.value);
  }
}

function send(): void {
  const content = draft.value.trim();
  if (isHeldByTeaching() || busyWith() || content === "" || !areFieldsValid()) return;
  draft.value = "";
  start("send", (signal) => reply(content, signal));
}

keepFields("message");
for (const [i, turn] of history.entries()) {
  const bubble = addBubble(turn.role, turn.content);
  bubble.finish();
  if (turn.role === "assistant") offerCorrection(bubble, history[i - 1]?.content ?? "", turn);
}

byId("chat-loader").onsubmit = async (event) => {
  event.preventDefault();
  await startInstead("send", chosenModel);
  draft.focus();
};
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (busyWith()) stop("send");
  else send();
};
draft.onkeydown = (event) => {
  if (!isPlainEnter(event)) return;
  event.preventDefault();
  send();
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing && !byId("chat-view").hidden) stop("send");
});
byId("new-chat").onclick = byId("try-it").onclick = async () => {
  await stop("send");
  history = [];
  keep("conversation", history);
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
