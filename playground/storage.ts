// Keeps what the user has made for the next visit, in this browser alone.
import { byId } from "./page.ts";

const keyOf = (name: string): string => `fourlane-playground:${name}`;

/** The names whose latest value the browser has refused. */
const unkept = new Set<string>();

/** Undefined if nothing is kept, or if it is not what `isValid` expects. */
export function recall<Value>(
  name: string,
  isValid: (value: unknown) => value is Value,
): Value | undefined {
  try {
    const value: unknown = JSON.parse(localStorage.getItem(keyOf(name)) ?? "null");
    return isValid(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Storage may be full or forbidden. The page then works on, and warns. */
export function noteKept(name: string, isKept: boolean): void {
  if (isKept) unkept.delete(name);
  else unkept.add(name);
  byId("unkept").hidden = unkept.size === 0;
}

export function keep(name: string, value: unknown): void {
  try {
    localStorage.setItem(keyOf(name), JSON.stringify(value));
    noteKept(name, true);
  } catch {
    noteKept(name, false);
  }
}

/** Calls `restore` when another tab has changed the value. */
export function onKeptElsewhere(name: string, restore: () => void): void {
  addEventListener("storage", ({ key }) => {
    if (key === keyOf(name)) restore();
  });
}

/** Restores these fields, and keeps each from now on when the user edits it. */
export function keepFields(...ids: string[]): void {
  for (const id of ids) {
    const field = byId<HTMLInputElement>(id);
    field.value = recall(id, (value) => typeof value === "string") ?? field.value;
    field.addEventListener("input", () => keep(id, field.value));
  }
}
