// The messages on the screen. They go into the page only as text.
import { printable } from "../../web/tools/generation.ts";
import { button, byId, element, isPlainEnter } from "../page.ts";

export interface Bubble {
  append(text: string): void;
  /** Ends the sign that more is coming, and adds any line of small print. */
  finish(note?: string): void;
  /** Lets the reader rewrite the text. */
  onCorrection(use: (text: string) => void): void;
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

/** `close` gets the new text, or nothing if the reader gives up. */
function correctionForm(start: string, close: (text?: string) => void): HTMLFormElement {
  const editor = Object.assign(element("textarea"), { value: start, required: true, dir: "auto" });
  const save = Object.assign(element("button", "Save as an example"), { className: "primary" });
  const cancel = button("Cancel", () => close());
  const form = element(
    "form",
    element("label", "What should it have answered?", editor),
    Object.assign(element("div", save, cancel), { className: "row" }),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    editor.value = editor.value.trim();
    if (form.reportValidity()) close(editor.value);
  };
  form.onkeydown = (event) => {
    if (event.key === "Escape" && !event.isComposing) close();
    else if (event.target === editor && isPlainEnter(event)) form.requestSubmit();
    else return;
    event.preventDefault();
    // Escape would also stop a reply.
    event.stopPropagation();
  };
  return form;
}

export function addBubble(role: keyof typeof speakers, start: string): Bubble {
  const speaker = element("b", speakers[role]);
  speaker.className = "unseen";
  const text = new Text(printable(start));
  const paragraph = element("p", text);
  paragraph.dir = "auto";
  const smallPrint = element("small");
  const item = element("li", speaker, paragraph);
  item.className = role;
  if (role === "assistant") item.ariaBusy = "true";
  byId("messages").append(item);
  box.scrollTop = box.scrollHeight;
  return {
    append: (piece) => following(() => text.appendData(printable(piece))),
    finish(note) {
      item.ariaBusy = null;
      smallPrint.textContent = note ?? "";
      if (note) following(() => item.append(smallPrint));
    },
    onCorrection(use) {
      const opener = button("Correct this", () => {
        const form = correctionForm(text.data, (corrected) => {
          form.remove();
          opener.focus();
          if (corrected === undefined) return;
          text.data = printable(corrected);
          smallPrint.textContent = "Your answer, kept as an example";
          opener.before(smallPrint);
          use(corrected);
        });
        item.append(form);
        form.querySelector("textarea")?.select();
        form.querySelector("textarea")?.focus();
        form.scrollIntoView({ block: "nearest" });
      });
      opener.className = "link";
      following(() => item.append(opener));
    },
    remove: () => item.remove(),
  };
}

export function clearBubbles(): void {
  byId("messages").replaceChildren();
}
