// Where the cases are: ONNX's own, and those that guard against faults seen in the field.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onnxCasesFolder } from "../../scripts/lib/models.mjs";

export const backendFolder = await onnxCasesFolder();
export const fieldFolder = fileURLToPath(new URL("../data/field-cases", import.meta.url));

export const isCoreCase = (name) =>
  /^test_(softmax|logsoftmax|selu|sce|nllloss)(_|$)/.test(name) && !name.includes("expanded");

export const fieldCases = readdirSync(fieldFolder).filter((name) => name !== "README.md");

export const backendTolerance = (name) => ({ rtol: 1e-3, atol: isCoreCase(name) ? 1e-7 : 1e-5 });

export const fieldTolerance = (name) =>
  JSON.parse(readFileSync(join(fieldFolder, name, "data.json"), "utf8"));

/** What becomes of each of ONNX's cases that does not pass: "unsupported", "differs" or "random". */
export const notPassing = new Map(
  JSON.parse(readFileSync(new URL("not_passing.json", import.meta.url), "utf8")).flatMap(
    ({ outcome, cases }) => cases.map((name) => [name, outcome]),
  ),
);
