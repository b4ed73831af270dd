// Turns the command's INPUTs into the feeds of a model.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { parse } from "node:path";
import { quoted, quotedList, reasonOf, tagOf } from "../base/messages.ts";
import type { ModelFeed, ModelValue } from "../base/values.ts";
import type { Engine } from "../graph/engine.ts";
import type { LoadedModel } from "../model/loaded_model.ts";
import type { Model } from "../model/model.ts";
import { freeSizes, madeUpValue } from "../tools/samples.ts";
import { converted, valuesOf } from "../tools/values.ts";
import { misuse, type Request } from "./arguments.ts";
import { Failure } from "./failure.ts";
import { decodeText, forType, parseJson } from "./json.ts";
import { isNpy, readNpy } from "./npy.ts";
import { fileStems } from "./outputs.ts";

function contentsOf(file: Buffer): unknown {
  if (file.toString("latin1", 0, 2) === "PK")
    throw new SyntaxError("it is a zip archive, such as .npz. Unpack it, and name its .npy files");
  if (!isNpy(file)) return parseJson(decodeText(file));
  const tensor = readNpy(file);
  // Without a type they are converted to the input's, where it holds them. It would take a
  // Uint16Array for the bits of half floats.
  const data = tensor.type === "uint16" ? Uint32Array.from(tensor.data) : valuesOf(tensor);
  return { shape: tensor.shape, data };
}

/** From a file, or written out. */
async function valueAt(place: string): Promise<unknown> {
  const isLiteral = /^([[{"]|(true|false|null|NaN|-?Infinity|-?[\d.eE+-]+)$)/.test(place);
  const file =
    isLiteral && !existsSync(place)
      ? Buffer.from(place)
      : await readFile(place).catch((error) => {
          throw new Failure("fetchFailed", `could not read ${quoted(place)}: ${reasonOf(error)}`);
        });
  try {
    return contentsOf(file);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const form = isNpy(file) ? ".npy" : ".npy or JSON";
    throw new Failure("badInput", `could not read ${quoted(place)} as ${form}: ${error.message}`);
  }
}

/** An object may also be a tensor or a map, and an input may itself be called "data". */
function isRecordOfInputs(value: unknown, inputs: Model["inputs"]): value is object {
  if (tagOf(value) !== "Object") return false;
  const record = value as Record<string, unknown>;
  const names = inputs.map(({ name }) => name);
  if (inputs.some(({ container }) => container === "map"))
    return names.some((name) => Object.hasOwn(record, name));
  if (!("data" in record)) return true;
  const fields = ["shape", "dims", "type"].filter((key) => key in record && !names.includes(key));
  return names.includes("data") && fields.length === 0;
}

async function givenFeeds(words: string[], model: LoadedModel): Promise<Map<string, unknown>> {
  const names = model.inputs.map(({ name }) => name);
  // An input may have a default, and its name may be written as in a file that `run` has written.
  const inputCalled = (stem: string): string | undefined =>
    model.hasInput(stem) ? stem : names[fileStems(names).indexOf(stem)];
  const feeds = new Map<string, unknown>();
  const give = (name: string, value: unknown): void => {
    if (feeds.has(name)) throw new Failure("badInput", `input ${quoted(name)} is given twice`);
    feeds.set(name, forType(value, model.inputType(name)));
  };
  const unnamed: [word: string, value: unknown][] = [];
  for (const word of words) {
    const isNamed = word.includes("=") && !existsSync(word);
    const known = names.find((name) => word.startsWith(`${name}=`));
    const name = isNamed ? (known ?? word.slice(0, word.indexOf("="))) : undefined;
    const value = await valueAt(name === undefined ? word : word.slice(name.length + 1));
    const namesake = inputCalled(parse(word).name);
    if (name !== undefined) give(name, value);
    else if (isRecordOfInputs(value, model.inputs))
      for (const entry of Object.entries(value)) give(...entry);
    else if (namesake !== undefined) give(namesake, value);
    else unnamed.push([word, value]);
  }
  for (const [word, value] of unnamed) {
    const next = names.find((name) => !feeds.has(name));
    if (next === undefined) throw new Failure("badInput", `no input is left for ${quoted(word)}`);
    if (names.length > 1) console.error(`Took ${quoted(word)} as input ${quoted(next)}`);
    give(next, value);
  }
  return feeds;
}

export interface Feeds {
  feeds: Record<string, ModelFeed>;
  /** The inputs that got made-up data. */
  madeUp: Record<string, ModelValue>;
}

export async function readFeeds(
  request: Request,
  engine: Engine,
  model: Pick<Model<Record<string, ModelValue>>, "inputs">,
): Promise<Feeds> {
  const given = await givenFeeds(request.inputs, model as LoadedModel);
  // Among real inputs, a made-up one would give a wrong answer that looks right.
  const mayMakeUp = request.command !== "run" || request.inputs.length === 0;
  const free = freeSizes(model.inputs);
  const stray = [...request.sizes.keys()].find((name) => !free.includes(name));
  if (stray !== undefined)
    throw misuse(`the model has no free size ${quoted(stray)}. It has ${quotedList(free)}`);
  const madeUp = new Map<string, ModelValue>();
  const sizes = new Map(request.sizes);
  for (const input of model.inputs.filter(({ name, container }) => given.has(name) && !container)) {
    const tensor = converted(engine, input, given.get(input.name) as ModelFeed);
    given.set(input.name, tensor);
    input.shape?.forEach((name, axis) => {
      if (typeof name !== "string") return;
      const [asked, found] = [request.sizes.get(name), tensor.shape[axis] as number];
      if (asked !== undefined && asked !== found)
        throw misuse(
          `--dim gives ${quoted(name)} as ${asked}, but ${quoted(input.name)} has ${found}`,
        );
      sizes.set(name, found);
    });
  }
  for (const input of model.inputs.filter(({ name }) => mayMakeUp && !given.has(name)))
    madeUp.set(input.name, madeUpValue(engine, input, sizes));
  return {
    feeds: Object.fromEntries([...given, ...madeUp]) as Feeds["feeds"],
    madeUp: Object.fromEntries(madeUp),
  };
}
