// Reads a classifier's scores, and the names of its classes.
import type { ModelValue } from "fourlane";
import { isFloat } from "../../web/tools/samples.ts";
import { isTensor, valuesOf } from "../../web/tools/values.ts";

/** By the number of the class. */
export type ClassNames = ReadonlyMap<number, string>;

/** An entry of a Python dict, as Ultralytics writes them: `0: 'person'`. */
const dictEntry = /(\d+):\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")/g;

const numbered = (names: readonly unknown[]): ClassNames =>
  new Map(names.map((name, i) => [i, `${name}`.trim()]));

function namesInJson(json: object): ClassNames {
  const table: object = Object(json).id2label ?? json;
  const entries = Object.entries(table).filter(([key]) => /^\d+$/.test(key));
  // Keras pairs each name with an id.
  return new Map(entries.map(([key, name]) => [Number(key), `${[name].flat().at(-1)}`]));
}

/** From JSON, a Python dict, or a plain list with line breaks or else commas. */
export function classNamesIn(given: string): ClassNames {
  const text = given.trim();
  if (!/^[[{]/.test(text)) return numbered(text.split(text.includes("\n") ? "\n" : ","));
  try {
    return namesInJson(JSON.parse(text));
  } catch {
    const entries = [...text.matchAll(dictEntry)];
    return new Map(entries.map(([, key, single, double]) => [Number(key), single ?? double ?? ""]));
  }
}

export function classNamesOf(metadata: Readonly<Record<string, string>>): ClassNames {
  const isList = (key: string): boolean =>
    /^(names|id2label|labels|classes|categories|(class|label)_?(names|labels))$/i.test(key);
  const [, text] = Object.entries(metadata).find(([key]) => isList(key)) ?? [];
  return text ? classNamesIn(text) : new Map();
}

export interface Scores {
  output: string;
  probabilities: number[];
  /** Whether the output had to go through a softmax. */
  wereLogits: boolean;
}

/** The first picture's row in the first output that has a float for each class. */
export function scoresIn(outputs: Readonly<Record<string, ModelValue>>): Scores | undefined {
  for (const [output, value] of Object.entries(outputs)) {
    if (!isTensor(value) || !isFloat(value)) continue;
    const sizes = value.shape.slice(value.shape.length > 1 ? 1 : 0).filter((size) => size !== 1);
    const [classes = 0] = sizes;
    if (sizes.length !== 1 || classes === 0) continue;
    const row = Array.from(valuesOf(value).slice(0, classes) as Float32Array);
    if (row.every((score) => score >= 0 && score <= 1))
      return { output, probabilities: row, wereLogits: false };
    const largest = row.reduce((a, b) => Math.max(a, b));
    const powers = row.map((score) => Math.exp(score - largest));
    const sum = powers.reduce((a, b) => a + b);
    return { output, probabilities: powers.map((power) => power / sum), wereLogits: true };
  }
  return undefined;
}
