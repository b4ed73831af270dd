// Lets other tasks run, without `setTimeout`, which waits a millisecond or more.

import { nodeModule } from "../base/node.ts";

let lastTurn = 0;

/**
 * Gives a signal, or a message from the page, the chance to arrive. A message takes longer than
 * Node's `setImmediate`, so one is sent only every `busyMilliseconds`.
 */
export async function letOthersRun(busyMilliseconds = 12): Promise<void> {
  const timers = nodeModule<{ setImmediate(): Promise<void> }>("node:timers/promises");
  if (timers) return timers.setImmediate();
  if (performance.now() - lastTurn < busyMilliseconds) return;
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(0);
  });
  port1.close();
  lastTurn = performance.now();
}
