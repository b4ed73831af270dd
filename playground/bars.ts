// Bar charts. They are text on a background, so their labels wrap where room is short.
import { durationText } from "../web/tools/units.mjs";
import { byId, element } from "./page.ts";

export interface Bar {
  label: string;
  figure: string;
  /** Of the full width, from 0 to 1. */
  share: number;
}

/** Fills an <ol>. */
export function showBars(id: string, bars: readonly Bar[]): void {
  const items = bars.map(({ label, figure, share }) => {
    const text = Object.assign(element("span", label), { dir: "auto" });
    const item = element("li", text, element("b", figure));
    item.style.setProperty("--share", `${Math.max(0, 100 * share) || 0}%`);
    return item;
  });
  byId(id).replaceChildren(...items);
}

export function showTimes(id: string, times: readonly (readonly [string, number])[]): void {
  const longest = Math.max(...times.map(([, milliseconds]) => milliseconds));
  const bars = times.map(([label, milliseconds]) => ({
    label,
    figure: milliseconds > 0 ? durationText(milliseconds) : "too short to time",
    share: milliseconds / longest,
  }));
  showBars(id, bars);
  byId(id).ariaLabel = bars.map(({ label, figure }) => `${label}: ${figure}`).join(", ");
}
