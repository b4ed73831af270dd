// `fourlane switch`, which makes a project's libraries use Fourlane in place of onnxruntime.

import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { escaped } from "../../base/messages.ts";
import type { SwitchRequest } from "../arguments.ts";
import type { Report } from "../commands.ts";
import { Failure } from "../failure.ts";
import { table } from "../terminal.ts";
import { leavesOf, names, recordKey, recordOf, switchBack, switchTo } from "./entries.ts";
import { replaceTexts } from "./files.ts";
import { editedLock, npmLockIn } from "./lock_file.ts";
import type { Manifest } from "./manifest.ts";
import { findProject, sourceOf } from "./project.ts";

function entriesOf(manifest: Manifest): Map<string, unknown> {
  const leaves = leavesOf(manifest.valueAt()).filter(([path]) => path[0] !== recordKey);
  return new Map(leaves.map(([path, value]) => [path.join(" > "), value]));
}

/** pnpm keeps its overrides in a YAML file. */
function refusePnpm(source: string): never {
  const entries = names.map((name) => `${name}: ${JSON.stringify(source)}`).join(", ");
  const fix = `Add this line to pnpm-workspace.yaml, and make ${names[0]} a dependency on the same: overrides: { ${entries} }`;
  throw new Failure("unsupported", `switch does not support pnpm. ${fix}`);
}

interface Outcome {
  file: string;
  /** Null stands for an entry that is not there. */
  changes: { entry: string; from: unknown; to: unknown }[];
  /** The entries that an undo leaves as the user has edited them. */
  kept: string[];
  /** The lock file, if it changes too. */
  lockFile: string | null;
  isChanged: boolean;
  next: string;
}

function textOf(outcome: Outcome, { undo, dryRun }: SwitchRequest): string {
  const shown = (file: string): string => escaped(relative(".", file));
  const file = shown(outcome.file);
  if (!outcome.isChanged)
    return undo ? `${file} has no switch to undo.` : `${file} is already switched to Fourlane.`;
  const verb = dryRun ? "Would change" : "Changed";
  const cell = (value: unknown): string => `${value ?? "(none)"}`;
  const lockChange = `onnxruntime's nested copies are ${undo ? "locked again" : "set aside"}`;
  return [
    `${verb} ${file}:`,
    table(outcome.changes.map(({ entry, from, to }) => [entry, cell(from), "->", cell(to)])),
    !undo && `  ${recordKey} notes the old values, for fourlane switch --undo`,
    ...outcome.kept.map(
      (entry) => `  ${escaped(entry)} stays, since it was edited after the switch`,
    ),
    outcome.lockFile && `${verb} ${shown(outcome.lockFile)}: ${lockChange}.`,
    dryRun ? "Nothing was written." : `Now ${outcome.next}`,
  ]
    .filter(Boolean)
    .join("\n");
}

export function switchProject(request: SwitchRequest): Report {
  const { undo, dryRun } = request;
  const project = findProject(process.cwd());
  const { root, manager } = project;
  const before = entriesOf(root);
  const record = recordOf(root);
  // A second switch starts from the first one's original, so one undo takes back both.
  const left = record ? switchBack(root, record) : [];
  if (!undo) {
    const source = sourceOf(project, request.source, record?.to);
    if (manager === "pnpm") refusePnpm(source);
    switchTo(root, source, manager);
  }
  const after = entriesOf(root);
  const changes = [...new Set([...before.keys(), ...after.keys()])]
    .filter((entry) => !isDeepStrictEqual(before.get(entry), after.get(entry)))
    .map((entry) => ({ entry, from: before.get(entry) ?? null, to: after.get(entry) ?? null }));
  const isChanged = undo ? record !== undefined : changes.length > 0;

  const folder = dirname(root.file);
  const lock = manager === "npm" ? npmLockIn(folder) : undefined;
  const lockText = lock && isChanged ? editedLock(lock, undo) : undefined;
  if (isChanged && !dryRun) {
    const texts = new Map([[root.file, root.text]]);
    if (lock && lockText) texts.set(lock, lockText);
    replaceTexts(texts);
  }
  // Without a lock file, npm takes what is installed for one.
  const isStale = manager === "npm" && !lock && existsSync(join(folder, "node_modules"));
  const outcome: Outcome = {
    file: root.file,
    changes,
    kept: undo ? left.map((path) => path.join(" > ")) : [],
    lockFile: lock && lockText ? lock : null,
    isChanged,
    next: `${isStale ? "delete node_modules, and " : ""}run: ${manager} install`,
  };
  return { text: () => textOf(outcome, request), json: () => JSON.stringify(outcome) };
}
