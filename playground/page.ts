// What the views share. Text goes into the page only as text, since much of it comes from a model.
import { escaped } from "../web/base/messages.ts";

export function byId<Element extends HTMLElement = HTMLElement>(id: string): Element {
  return document.getElementById(id) as Element;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.append(...children.map((child) => (typeof child === "string" ? escaped(child) : child)));
  return made;
}

/** Fills a <dl>. */
export function showPairs(id: string, pairs: readonly (readonly [string, string])[]): void {
  const rows = pairs.map(([term, value]) =>
    element("div", element("dt", term), element("dd", value)),
  );
  byId(id).replaceChildren(...rows);
}

export function say(id: string, text: string): void {
  byId(id).textContent = text;
}

export function sentenceOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

/** A colour of the style sheet, in the current scheme. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function onSchemeChange(redraw: () => void): void {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}
