// The view does one thing with its model at a time.
import { escaped } from "../../web/base/messages.ts";
import { byId, say, sentenceOf } from "../page.ts";

/** The button that starts a kind of work, and that stops it meanwhile. */
type Control = "send" | "teach";

const labels = { send: "Send", teach: "Teach" };
/** These would cut teaching short, or change its model. */
const idleWhileTeaching = [
  "send",
  "chat-load",
  "chat-model",
  "chat-file",
  "forget",
  "open-adapter",
];

let busy: { control: Control; controller: AbortController; done: Promise<void> } | undefined;

export const busyWith = (): Control | undefined => busy?.control;

function showBusy(control: Control, isBusy: boolean): void {
  say(control, isBusy ? "Stop" : labels[control]);
  if (control !== "teach") return;
  for (const id of idleWhileTeaching) byId(id).toggleAttribute("disabled", isBusy);
}

/** Nothing else may be under way. */
export function start(control: Control, work: (signal: AbortSignal) => Promise<unknown>): void {
  const controller = new AbortController();
  say("chat-error", "");
  say("spoken", "");
  showBusy(control, true);
  const done = work(controller.signal)
    .catch((error) => {
      say("chat-status", controller.signal.aborted ? "Stopped." : "");
      if (!controller.signal.aborted) say("chat-error", escaped(sentenceOf(error)));
    })
    .then(() => {
      busy = undefined;
      showBusy(control, false);
    });
  busy = { control, controller, done };
}

export async function stop(control: Control): Promise<void> {
  while (busy?.control === control) {
    busy.controller.abort();
    await busy.done;
  }
}

/** Tells the reader so, if it is. */
export function isHeldByTeaching(): boolean {
  const isHeld = busy?.control === "teach";
  if (isHeld) say("chat-status", "The model is being taught. Wait, or press Stop.");
  return isHeld;
}

/** Takes the place of a load or a reply, but never of teaching. */
export async function startInstead(...[control, work]: Parameters<typeof start>): Promise<void> {
  do await stop("send");
  while (busy?.control === "send");
  if (!isHeldByTeaching()) start(control, work);
}
