// Finds the project to switch, its package manager, and where it gets Fourlane from.

import { existsSync, readdirSync } from "node:fs";
import { dirname, join, matchesGlob, relative, resolve, sep } from "node:path";
import { quoted } from "../../base/messages.ts";
import { misuse } from "../arguments.ts";
import { Failure } from "../failure.ts";
import { readText } from "./files.ts";
import { Manifest } from "./manifest.ts";

export const dependencySections = ["dependencies", "devDependencies", "optionalDependencies"];

export const lockFiles = {
  npm: ["package-lock.json", "npm-shrinkwrap.json"],
  pnpm: ["pnpm-lock.yaml", "pnpm-workspace.yaml"],
  yarn: ["yarn.lock", ".yarnrc.yml"],
};

export type Manager = keyof typeof lockFiles;

export interface Project {
  /** The package.json that is nearest to the current folder. */
  nearest: Manifest;
  /** The same, or that of its workspaces' root, which alone may have overrides. */
  root: Manifest;
  manager: Manager;
}

/** In `folder` and above it, the nearest first. */
function manifestsFrom(folder: string): string[] {
  const above = dirname(folder) === folder ? [] : manifestsFrom(dirname(folder));
  return [join(folder, "package.json")].filter(existsSync).concat(above);
}

const pathFrom = (manifest: Manifest, to: string): string =>
  relative(dirname(manifest.file), to).replaceAll(sep, "/");

function isRootOf(file: string, member: Manifest): boolean {
  if (existsSync(join(dirname(file), "pnpm-workspace.yaml"))) return true;
  // Any other package.json above is none of our business, even if it is broken.
  if (!readText(file).includes('"workspaces"')) return false;
  const root = new Manifest(file);
  const listed = root.valueAt("workspaces", "packages") ?? root.valueAt("workspaces") ?? [];
  const path = pathFrom(root, dirname(member.file));
  const patterns = [listed].flat().map(String);
  const match = patterns.findLast((each) => matchesGlob(path, each.replace(/^!?(\.\/)?|\/$/g, "")));
  return match?.startsWith("!") === false;
}

function managerOf(root: Manifest): Manager {
  const managers = Object.keys(lockFiles) as Manager[];
  const [named] = String(root.valueAt("packageManager")).split("@");
  const has = (file: string): boolean => existsSync(join(dirname(root.file), file));
  return (
    managers.find((manager) => manager === named) ??
    managers.find((manager) => lockFiles[manager].some(has)) ??
    "npm"
  );
}

export function findProject(folder: string): Project {
  const [own, ...above] = manifestsFrom(folder);
  if (own === undefined)
    throw new Failure("fetchFailed", `there is no package.json in ${quoted(folder)} or above it`);
  const nearest = new Manifest(own);
  const outer = above.find((file) => isRootOf(file, nearest));
  const root = outer === undefined ? nearest : new Manifest(outer);
  return { nearest, root, manager: managerOf(root) };
}

/** Turns `spec`, which installs Fourlane from `folder`, into one for any name in the root. */
function aliasOf(spec: string, folder: string, root: Manifest): string {
  const isRemote = /^[a-z+]{2,}:/.test(spec);
  const [, protocol = "file:", path = ""] = /^(file:|link:|portal:)?(.*)$/s.exec(spec) ?? [];
  const isPath = isRemote ? path !== spec : /^[./\\]|\.(tgz|tar|tar\.gz)$/.test(spec);
  if (isPath) {
    const file = resolve(folder, path);
    if (!existsSync(file)) throw new Failure("fetchFailed", `Fourlane is not at ${quoted(file)}`);
    return protocol + pathFrom(root, file);
  }
  if (/^(workspace|catalog):/.test(spec))
    throw new Failure("badInput", `${quoted(spec)} works under no other name. Name a tarball`);
  // A git repository may be written as owner/name.
  return isRemote || spec.includes("/") ? spec : `npm:fourlane@${spec.replace(/^fourlane@/, "")}`;
}

/** What to install under onnxruntime's names. `earlier` is what the last switch took. */
export function sourceOf(
  { nearest, root }: Project,
  given: string | undefined,
  earlier: string | undefined,
): string {
  if (given !== undefined) {
    // Any other word would pass for a tag in the registry.
    if (!/[\d./:@]/.test(given)) throw misuse(`${quoted(given)} is no path, URL or version`);
    return aliasOf(given, ".", root);
  }
  for (const manifest of [nearest, root]) {
    for (const section of dependencySections) {
      const spec = manifest.valueAt(section, "fourlane");
      if (typeof spec === "string") return aliasOf(spec, dirname(manifest.file), root);
    }
  }
  if (earlier !== undefined) return earlier;
  const tarballs = readdirSync(dirname(root.file)).filter((name) => /^fourlane.*\.tgz$/.test(name));
  if (tarballs.length === 1) return `file:${tarballs[0]}`;
  const fix = "Install it first, or name it, as in: fourlane switch ./fourlane.tgz";
  throw new Failure("badInput", `${quoted(nearest.file)} does not depend on fourlane. ${fix}`);
}
