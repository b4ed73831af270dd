// Shows how far a model's download has come, and says when it has stalled.
import type { Progress } from "fourlane";
import { bytesText } from "../web/tools/units.mjs";
import { byId, say } from "./page.ts";

const secondsToStall = 15;

/**
 * Fills the elements `view`-download, -bar and -bytes while `download` runs. A stall only gets a
 * note, since a slow connection may yet deliver.
 */
export async function withMeter<Result>(
  view: string,
  download: (onProgress: (progress: Progress) => void) => Promise<Result>,
): Promise<Result> {
  const bar = byId<HTMLProgressElement>(`${view}-bar`);
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isOver = false;
  function show({ loaded, total }: Progress): void {
    // A worker's last report may come after its answer.
    if (isOver) return;
    if (total) bar.value = loaded / total;
    else bar.removeAttribute("value");
    const amount = `${bytesText(loaded)}${total ? ` of ${bytesText(total)}` : ""}`;
    const stall = `Nothing has come for ${secondsToStall} seconds. You can stop, and try again.`;
    say(`${view}-bytes`, amount);
    clearTimeout(timer);
    timer = setTimeout(() => say(`${view}-bytes`, `${amount}. ${stall}`), 1000 * secondsToStall);
  }
  show({ loaded: 0, total: null });
  byId(`${view}-download`).hidden = false;
  try {
    return await download(show);
  } finally {
    isOver = true;
    clearTimeout(timer);
    byId(`${view}-download`).hidden = true;
  }
}
