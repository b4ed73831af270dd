// The messages on the screen. They go into the page only as text.
import { printable } from "../../web/tools/generation.ts";
import { byId, element } from "../page.ts";

export interface Bubble {
  append(text: string): void;
  /** Ends the sign that more is coming, and adds a line of small print. */
  finish(note: string): void;
  remove(): void;
}

const box = byId("transcript");
const speakers = { user: "You:", assistant: "Model:" };

/** Keeps the end in sight, unless the reader has scrolled away from it. */
function following(change: () => void): void {
  const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 16;
  change();
  if (wasAtEnd) box.scrollTop = box.scrollHeight;
}

export function addBubble(role: keyof typeof speakers, start: string): Bubble {
  const speaker = element("b", speakers[role]);
  speaker.className = "unseen";
  const text = new Text(printable(start));
  const paragraph = element("p", text);
  paragraph.dir = "auto";
  const item = element("li", speaker, paragraph);
  item.className = role;
  if (role === "assistant") item.ariaBusy = "true";
  byId("messages").append(item);
  box.scrollTop = box.scrollHeight;
  return {
    append: (piece) => following(() => text.appendData(printable(piece))),
    finish(note) {
      item.ariaBusy = null;
      following(() => item.append(element("small", note)));
    },
    remove: () => item.remove(),
  };
}

export function clearBubbles(): void {
  byId("messages").replaceChildren();
}
