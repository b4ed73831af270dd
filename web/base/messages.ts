// Pieces of error messages. Text from a model or a user is escaped, so it cannot steer a terminal.

const controls = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
const longestText = 200;

export function escaped(text: string): string {
  return text.replace(controls, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function quoted(text: string): string {
  return `"${escaped(text.slice(0, longestText))}${text.length > longestText ? "..." : ""}"`;
}

export function quotedList(names: readonly string[]): string {
  return names.length > 0 ? names.map(quoted).join(", ") : "none";
}

export function shapeText(shape: readonly (number | string | null)[]): string {
  return `[${shape.map((size) => escaped(`${size ?? "?"}`)).join(", ")}]`;
}

/** A URL's query may hold a secret, so no message has it, nor what follows it. */
export const withoutQuery = (text: string): string => text.replace(/\?.*/s, "");

/** Such as "Float32Array". Unlike `instanceof`, it also knows objects from another realm. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** Says what came, where something else was expected. */
export function described(value: unknown): string {
  if (typeof value === "string")
    return quoted(/^(https?:)?\//.test(value) ? withoutQuery(value) : value);
  if (Object(value) !== value) return escaped(String(value));
  const tag = tagOf(value);
  return `${/^[AEIO]/.test(tag) ? "an" : "a"} ${escaped(tag)}`;
}

export function reasonOf(error: unknown): string {
  if (!(error instanceof Error) && tagOf(error) !== "Error") return described(error);
  const { message, cause } = error as Error;
  return escaped(cause instanceof Error ? `${message} (${cause.message})` : message);
}
