// Where a file is: at a URL, at a path in Node, or in a response.
import { tagOf } from "../base/messages.ts";
import { nodeModule } from "../base/node.ts";
import { hasFiles } from "./node_files.ts";

export function isLocation(source: unknown): source is string | URL | Response {
  return typeof source === "string" || tagOf(source) === "URL" || tagOf(source) === "Response";
}

export function isNodePath(place: string): boolean {
  return hasFiles() && !/^([a-z][a-z\d+.-]+:\/\/|data:|blob:|file:)/i.test(place);
}

/** A path or a URL that means the same from anywhere. */
export function absolute(place: string | URL): string {
  const text = String(place);
  if (isNodePath(text))
    return nodeModule<{ resolve(path: string): string }>("node:path")?.resolve(text) ?? text;
  try {
    return new URL(text, globalThis.document?.baseURI ?? globalThis.location?.href).href;
  } catch {
    return text;
  }
}

/** Undefined unless `place` is a file that this host reads itself. */
export function localFile(place: string): string | URL | undefined {
  if (hasFiles() && /^file:/i.test(place)) return URL.canParse(place) ? new URL(place) : place;
  return isNodePath(place) ? place : undefined;
}

export const isPlace = (source: unknown): source is string | URL =>
  typeof source === "string" || tagOf(source) === "URL";
