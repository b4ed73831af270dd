// Puts Fourlane under onnxruntime's names in a package.json, and takes it out again.

import { quoted, tagOf } from "../../base/messages.ts";
import type { Manifest, Path } from "./manifest.ts";
import { dependencySections, type Manager } from "./project.ts";

/** transformers.js imports onnxruntime-common without declaring it. */
export const names = ["onnxruntime-common", "onnxruntime-node", "onnxruntime-web"];

/** The entry of package.json that holds an `UndoRecord`. */
export const recordKey = "fourlaneSwitch";

interface UndoRecord {
  to: string;
  /**
   * By JSON Pointer: a string as it was written between its quotes, the
   * text of an object that was empty, or null for what was not there.
   */
  before: Record<string, string | null>;
}

const pointerTo = (path: Path): string =>
  path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

const pathOf = (pointer: string): Path =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));

const isObject = (value: unknown): value is object => tagOf(value) === "Object";
const isEmpty = (value: unknown): boolean => isObject(value) && Object.keys(value).length === 0;

/** Each value below `path` that is no object, with its own path. */
export function leavesOf(value: unknown, path: Path = []): [Path, unknown][] {
  if (!isObject(value)) return [[path, value]];
  return Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, [...path, key]));
}

/** The one of `names` that an override is for, however it is narrowed to a version or a parent. */
function overriddenName(path: Path): string | undefined {
  const key = path.findLast((each) => each !== ".") ?? "";
  return names.find((name) => RegExp(`^([^@].*/|@.*/.*/)?${name}(@|$)`).test(key));
}

export function switchTo(manifest: Manifest, source: string, manager: Manager): void {
  const before: UndoRecord["before"] = {};

  function add(path: Path, value: unknown): void {
    const parent = path.slice(0, -1);
    if (manifest.textAt(parent) === undefined) add(parent, {});
    const siblings = manifest.valueAt(...parent);
    if (!isObject(siblings)) throw manifest.fault(`${quoted(parent.join("."))} is no object`);
    if (isEmpty(siblings) && !(pointerTo(parent) in before))
      before[pointerTo(parent)] = manifest.textAt(parent) as string;
    before[pointerTo(path)] = null;
    manifest.add(parent, path.at(-1) as string, value);
  }

  function set(path: Path, spec: string): void {
    const old = manifest.valueAt(...path);
    if (old === spec) return;
    if (old === undefined) add(path, spec);
    else if (typeof old === "string") {
      before[pointerTo(path)] = (manifest.textAt(path) as string).slice(1, -1);
      manifest.replace(path, JSON.stringify(spec));
    } else throw manifest.fault(`${quoted(path.join("."))} is no string`);
  }

  const has = (...path: Path): boolean => manifest.textAt(path) !== undefined;
  const home = !has("dependencies") && has("devDependencies") ? "devDependencies" : "dependencies";
  for (const name of names) {
    const sections = dependencySections.filter((section) => has(section, name));
    for (const section of sections.length > 0 ? sections : [home]) set([section, name], source);
  }

  const field = manager === "yarn" ? "resolutions" : "overrides";
  // npm would look for a path beside each library. A reference leads to the root's dependency.
  const overrideOf = (name: string): string => (manager === "yarn" ? source : `$${name}`);
  for (const [path] of leavesOf(manifest.valueAt(field), [field])) {
    const name = overriddenName(path);
    if (name !== undefined) set(path, overrideOf(name));
  }
  for (const name of names) {
    const isNested = isObject(manifest.valueAt(field, name));
    set(isNested ? [field, name, "."] : [field, name], overrideOf(name));
  }
  if (!isEmpty(before)) manifest.add([], recordKey, { to: source, before } satisfies UndoRecord);
}

function isWrittenValue(text: unknown): boolean {
  return text === null || (typeof text === "string" && /^(\{\s*\}|([^"\\]|\\.)*)$/.test(text));
}

export function recordOf(manifest: Manifest): UndoRecord | undefined {
  const record = manifest.valueAt(recordKey);
  if (record === undefined) return undefined;
  const { to, before } = Object(record);
  if (typeof to === "string" && isObject(before) && Object.values(before).every(isWrittenValue))
    return { to, before: before as UndoRecord["before"] };
  throw manifest.fault(`${quoted(recordKey)} is not as this command wrote it`);
}

/** Returns the entries that it leaves, since the user has pointed them at something else. */
export function switchBack(manifest: Manifest, { to, before }: UndoRecord): Path[] {
  const left: Path[] = [];
  manifest.remove([recordKey]);
  // Entries go before the objects that hold them.
  const edits = Object.entries(before).map(([pointer, old]) => ({ path: pathOf(pointer), old }));
  for (const { path, old } of edits.sort((a, b) => b.path.length - a.path.length)) {
    const now = manifest.valueAt(...path);
    const isSpec = typeof now === "string";
    const isOurs = isSpec ? now === to || /^\$onnxruntime-|fourlane/.test(now) : isEmpty(now);
    if (!isOurs) {
      if (isSpec) left.push(path);
    } else if (old === null) manifest.remove(path);
    else manifest.replace(path, isSpec ? `"${old}"` : old);
  }
  return left;
}
