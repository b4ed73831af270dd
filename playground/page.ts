// What the views share. Text goes into the page only as text, since much of it comes from a model.
import { escaped } from "../web/base/messages.ts";

export function byId<Element extends HTMLElement = HTMLElement>(id: string): Element {
  return document.getElementById(id) as Element;
}

export const field = (id: string): HTMLInputElement => byId<HTMLInputElement>(id);

/** Otherwise the browser points at the field that is wrong, which must then be in sight. */
export function isValid(id: string): boolean {
  const form = byId<HTMLFormElement>(id);
  if (!form.checkValidity()) form.closest("details")?.setAttribute("open", "");
  return form.reportValidity();
}

/** In an input method, Enter chooses a word. */
export const isPlainEnter = (event: KeyboardEvent): boolean =>
  event.key === "Enter" && !event.shiftKey && !event.isComposing;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.append(...children.map((child) => (typeof child === "string" ? escaped(child) : child)));
  return made;
}

export function button(label: string, onclick: () => void): HTMLButtonElement {
  return Object.assign(element("button", label), { type: "button", onclick });
}

/** The button `id` opens the hidden file input `picker`. */
export function onPick(id: string, picker: string, use: (files: [File, ...File[]]) => void): void {
  const input = byId<HTMLInputElement>(picker);
  byId(id).onclick = () => input.click();
  input.onchange = () => {
    const [first, ...rest] = input.files ?? [];
    input.value = "";
    if (first) use([first, ...rest]);
  };
}

export function download(file: Blob, name: string): void {
  const href = URL.createObjectURL(file);
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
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
