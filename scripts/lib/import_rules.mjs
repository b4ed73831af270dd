// Which TypeScript and JavaScript may import which. docs/architecture.md gives the reasons.
import { posix } from "node:path";
import ts from "@typescript/typescript6";

/** Stands for the files directly in web/. Each becomes a script of the package. */
const entries = "the entry files";

/**
 * The folders of web/, from the top down. Each may import its own files and those of the layers
 * below, but not a folder beside it in the same layer.
 */
const layers = [
  [entries],
  ["web/onnxruntime/", "web/cli/"],
  ["web/text/"],
  ["web/worker/", "web/tools/"],
  ["web/graph/", "web/webgpu/", "web/cache/"],
  ["web/model/"],
  ["web/wasm/"],
  ["web/io/", "web/image/"],
  ["web/base/"],
];

/** It imports scripts by their URLs, which bundlers copy as they do the wasm. */
const fetchesScripts = "web/io/code.ts";

/** The folder of web/ that holds `path`, however deep. @param {string} path */
const folderOf = (path) => /^web\/[^/]+\//.exec(path)?.[0] ?? entries;

/** -1 if it has no layer. @param {string} folder */
const depthOf = (folder) => layers.findIndex((layer) => layer.includes(folder));

/**
 * The expression that names a module, if `node` imports one in any way.
 * @param {ts.Node} node
 * @returns {ts.Node | undefined}
 */
function specifierOf(node) {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node) || ts.isJSDocImportTag(node))
    return node.moduleSpecifier;
  if (ts.isImportTypeNode(node))
    return ts.isLiteralTypeNode(node.argument) ? node.argument.literal : node.argument;
  if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword)
    return node.arguments[0];
  return undefined;
}

/**
 * @typedef {object} Import
 * @property {number} line
 * @property {string} name If it is computed, only the start that is written out.
 * @property {boolean} isComputed
 */

/** @param {string} file @param {string} text */
function importsOf(file, text) {
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  /** @type {Import[]} */
  const found = [];
  /** @param {ts.Node} node */
  function visit(node) {
    const specifier = specifierOf(node);
    if (specifier) {
      const line = source.getLineAndCharacterOfPosition(specifier.getStart()).line + 1;
      const start = ts.isTemplateExpression(specifier) ? specifier.head.text : "";
      const isLiteral = ts.isStringLiteralLike(specifier);
      found.push({ line, name: isLiteral ? specifier.text : start, isComputed: !isLiteral });
    }
    // Unlike `forEachChild`, this enters JSDoc comments, where JavaScript imports its types.
    for (const child of node.getChildren()) visit(child);
  }
  visit(source);
  return found;
}

/**
 * The path from the root that `name` leads to, or undefined for another package.
 * @param {string} file
 * @param {string} name
 */
function targetOf(file, name) {
  if (name.startsWith(".")) return posix.join(posix.dirname(file), name);
  if (name === "fourlane:glue") return "web/wasm/glue.d.ts";
  return /^fourlane($|\/)/.test(name) ? "web/index.ts" : undefined;
}

/** @param {string} file @param {Import} imported */
function problemWith(file, { name, isComputed }) {
  const target = targetOf(file, name);
  if (file.startsWith("scripts/") && target?.startsWith("bench/"))
    return `"${name}" is in bench/, which scripts/ may not import`;
  if (!file.startsWith("web/")) return undefined;
  if (isComputed && file === fetchesScripts) return undefined;
  if (isComputed) return "an import of a computed name cannot be checked, nor bundled";
  if (target === undefined) return undefined;
  if (!target.startsWith("web/")) return `"${name}" is outside web/`;
  const [from, to] = [folderOf(file), folderOf(target)];
  if (from === to || depthOf(from) < depthOf(to)) return undefined;
  return `"${name}" is in ${to}, which ${from} may not import`;
}

/**
 * Describes each import that breaks a rule. An import of types alone counts like any other.
 * @param {Record<string, string>} sources The text of each file, by its path from the root.
 */
export function importViolations(sources) {
  return Object.entries(sources).flatMap(([file, text]) => {
    if (file.startsWith("web/") && depthOf(folderOf(file)) < 0)
      return `${file}: ${folderOf(file)} has no layer in scripts/lib/import_rules.mjs`;
    return importsOf(file, text).flatMap((imported) => {
      const problem = problemWith(file, imported);
      return problem ? `${file}:${imported.line}: ${problem}` : [];
    });
  });
}
