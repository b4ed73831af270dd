// Writes docs/api.md from the package's types and their comments.
import { join } from "node:path";
import ts from "@typescript/typescript6";
import { dist } from "./dist.mjs";

const entryPoints = {
  fourlane: "core",
  "fourlane/worker": "worker",
  "fourlane/text": "text",
  "fourlane/image": "image",
};

/** @param {ts.Node} node */
const sourceOf = (node) =>
  node
    .getText()
    .replace(/\/\*\*.*?\*\/|^(export |declare |readonly )+/gs, "")
    .replace(/ \| undefined/g, "")
    .replace(/\s+/g, " ")
    .replace(/;( }|$)/g, "$1");

/** @param {ts.TypeChecker} checker @param {ts.Symbol} symbol */
const commentOf = (checker, symbol) =>
  ts.displayPartsToString(symbol.getDocumentationComment(checker)).replace(/\s+/g, " ");

/** @param {ts.TypeChecker} checker @param {ts.Symbol} member */
function memberRow(checker, member) {
  const forms = (member.declarations ?? []).map((node) => `\`${sourceOf(node)}\``);
  const cells = [forms.join("<br>"), commentOf(checker, member)];
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
}

/** @param {ts.Symbol} member */
const isOurs = ({ name, declarations = [] }) =>
  !/^(#|__@)/.test(name) &&
  declarations.some((node) => node.getSourceFile().fileName.startsWith(dist));

/** @param {ts.TypeChecker} checker @param {ts.Symbol} symbol */
function section(checker, symbol) {
  const parts = [`### ${symbol.name}`, commentOf(checker, symbol)];
  if (symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Interface)) {
    const members = checker.getDeclaredTypeOfSymbol(symbol).getProperties().filter(isOurs);
    const rows = members.map((member) => memberRow(checker, member));
    parts.push(["| Member | Meaning |", "| --- | --- |", ...rows].join("\n"));
  } else {
    parts.push(["```ts", ...(symbol.declarations ?? []).map(sourceOf), "```"].join("\n"));
  }
  return parts.filter(Boolean).join("\n\n");
}

/**
 * The exports, and after them the types that only their signatures name.
 * @param {ts.TypeChecker} checker
 * @param {ts.SourceFile} file
 * @param {Set<ts.Symbol>} shown Is added to.
 */
function symbolsOf(checker, file, shown) {
  /** @param {ts.Symbol} symbol */
  const resolved = (symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const module = /** @type {ts.Symbol} */ (checker.getSymbolAtLocation(file));
  const found = new Set(checker.getExportsOfModule(module).map(resolved));
  /** @param {ts.Node} node */
  function visit(node) {
    const named = ts.isTypeReferenceNode(node) && checker.getSymbolAtLocation(node.typeName);
    if (named && !(named.flags & ts.SymbolFlags.TypeParameter) && isOurs(resolved(named)))
      found.add(resolved(named));
    node.forEachChild(visit);
  }
  for (const symbol of found) {
    const isAlias = symbol.flags & (ts.SymbolFlags.TypeAlias | ts.SymbolFlags.Function);
    const parts = isAlias ? [symbol] : checker.getDeclaredTypeOfSymbol(symbol).getProperties();
    for (const part of parts.filter(isOurs)) part.declarations?.forEach(visit);
  }
  /** @param {ts.Symbol} symbol */
  const key = ({ flags, name }) => (flags & ts.SymbolFlags.Function ? "0" : "1") + name;
  const fresh = [...found].filter((symbol) => !shown.has(symbol));
  for (const symbol of fresh) shown.add(symbol);
  return fresh.sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

/** It reads dist/, so the package must have been built. */
export function apiPage() {
  const files = Object.values(entryPoints).map((name) => join(dist, `${name}.d.ts`));
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  const shown = new Set();
  const chapters = Object.keys(entryPoints).flatMap((name, i) => {
    const file = /** @type {ts.SourceFile} */ (program.getSourceFile(files[i]));
    return [`## ${name}`, ...symbolsOf(checker, file, shown).map((each) => section(checker, each))];
  });
  const opening = `# API reference

\`npm run docs\` writes this page from the package's types. \`InferenceSession\`, \`Tensor\` and \`env\` are
[onnxruntime's](switching.md), and are not listed here. Because onnxruntime has the name \`Tensor\`, import the
type that this page calls Tensor as \`PlainTensor\`. Every object that has \`dispose\` also works with \`using\`.`;
  return `${[opening, ...chapters].join("\n\n")}\n`;
}
