// Holds the package's types to the declarations of onnxruntime-web.
import assert from "node:assert/strict";
import { cp, mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import ts from "@typescript/typescript6";
import * as ours from "fourlane";
import * as peer from "onnxruntime-common";
import { root } from "../../scripts/lib/paths.mjs";
import { capture, packageProgram } from "../../scripts/lib/process.mjs";
import { createProject } from "./project.mjs";

const project = await createProject();
const packages = {
  Fourlane: join(project, "node_modules", "fourlane"),
  "onnxruntime-web": join(root, "node_modules", "onnxruntime-web"),
};

for (const [name, target] of Object.entries(packages)) {
  test(`a strict program for onnxruntime-web compiles against ${name}`, async () => {
    const cwd = join(project, name);
    await mkdir(join(cwd, "node_modules"), { recursive: true });
    await symlink(target, join(cwd, "node_modules", "onnxruntime-web"));
    await cp(join(project, "types", "switched.mts"), join(cwd, "switched.mts"));
    const strict = ["--strict", "--exactOptionalPropertyTypes", "--noUncheckedIndexedAccess"];
    const options = ["--noEmit", "--declaration", "--target", "es2022", "--module", "nodenext"];
    await capture([packageProgram("tsc"), ...strict, ...options, "switched.mts"], { cwd });
  });
}

/** Every exported name, with those of its namespace and its members. @param {string} file */
function namesIn(file) {
  const program = ts.createProgram([file], { module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  /** @param {ts.Symbol} given @param {string} prefix @returns {string[]} */
  function namesOf(given, prefix) {
    const symbol = given.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(given) : given;
    const name = prefix + given.name;
    /** @param {number} flags @param {(symbol: ts.Symbol) => ts.Type} typeOf @param {string} mark */
    const members = (flags, typeOf, mark) =>
      symbol.flags & flags
        ? checker.getPropertiesOfType(typeOf(symbol)).map((member) => name + mark + member.name)
        : [];
    const inner = symbol.flags & ts.SymbolFlags.Module ? checker.getExportsOfModule(symbol) : [];
    return [
      name,
      ...members(ts.SymbolFlags.Type, checker.getDeclaredTypeOfSymbol, "#"),
      ...members(ts.SymbolFlags.Value, checker.getTypeOfSymbol, "."),
      ...inner.flatMap((each) => namesOf(each, `${name}.`)),
    ];
  }
  const module = checker.getSymbolAtLocation(program.getSourceFile(file) ?? assert.fail(file));
  return checker
    .getExportsOfModule(module ?? assert.fail(file))
    .flatMap((each) => namesOf(each, ""));
}

test("every name that onnxruntime declares is declared, down to the members", () => {
  const wanted = namesIn(join(root, "node_modules/onnxruntime-common/dist/esm/index.d.ts"));
  const found = new Set(namesIn(join(packages.Fourlane, "dist", "index.d.ts")));
  assert.ok(wanted.includes("InferenceSession.SessionOptions#logId"));
  // The name of a member that is a symbol differs from program to program.
  assert.deepEqual(
    wanted.filter((name) => !found.has(name) && !name.includes("__@")),
    [],
  );
});

test("every value that onnxruntime exports is exported", () => {
  for (const name of Object.keys(peer)) assert.ok(name in ours, name);
});
