import { parseArgs } from "node:util";
import { quoted } from "../base/messages.ts";
import { problemWith, type Settings } from "../text/request.ts";
import { Failure } from "./failure.ts";

/** The names that `fourlane/text` has for these options. */
const numericSettings = {
  "max-tokens": "maxTokens",
  temperature: "temperature",
  "top-k": "topK",
  "top-p": "topP",
  "repetition-penalty": "repetitionPenalty",
  seed: "seed",
} as const;

/** The options of each command, beside --json, and --threads for those that take a model. */
const optionsOf = {
  inspect: [],
  run: ["device", "dim", "input", "output"],
  bench: ["device", "dim", "input", "runs"],
  profile: ["dim", "input", "runs", "trace"],
  generate: [
    "device",
    "file",
    "precision",
    "system",
    "raw",
    "stop",
    ...Object.keys(numericSettings),
  ],
  switch: ["undo", "dry-run"],
};

const devices = ["cpu", "webgpu", "auto"] as const;
const precisions = ["exact", "default", "fast"] as const;

interface CommonRequest {
  model: string;
  threads: number | "auto";
  device: (typeof devices)[number];
  json: boolean;
}

export interface GenerateRequest extends CommonRequest {
  command: "generate";
  prompt: string | undefined;
  system: string | undefined;
  /** Whether the prompt is continued as it is, without the chat template. */
  raw: boolean;
  file: string | undefined;
  precision: (typeof precisions)[number] | undefined;
  settings: Settings;
}

export interface SwitchRequest {
  command: "switch";
  /** Where to install Fourlane from, as npm takes it. */
  source: string | undefined;
  undo: boolean;
  dryRun: boolean;
  json: boolean;
}

export interface Request extends CommonRequest {
  command: Exclude<keyof typeof optionsOf, "generate" | "switch">;
  inputs: string[];
  sizes: Map<string, number>;
  runs: number | undefined;
  output: string | undefined;
  trace: string | undefined;
}

const options = {
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
  json: { type: "boolean" },
  threads: { type: "string" },
  device: { type: "string" },
  dim: { type: "string", multiple: true },
  input: { type: "string", short: "i", multiple: true },
  output: { type: "string", short: "o" },
  runs: { type: "string" },
  trace: { type: "string" },
  file: { type: "string" },
  precision: { type: "string" },
  system: { type: "string" },
  raw: { type: "boolean" },
  "max-tokens": { type: "string" },
  stop: { type: "string", multiple: true },
  temperature: { type: "string" },
  "top-k": { type: "string" },
  "top-p": { type: "string" },
  "repetition-penalty": { type: "string" },
  seed: { type: "string" },
  undo: { type: "boolean" },
  "dry-run": { type: "boolean" },
} as const;

export const misuse = (problem: string): Failure =>
  new Failure("usage", `${problem}. See fourlane --help`);

function count(text: string, subject: string, least: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw misuse(`${subject} must be a whole number, ${least} or more, but is ${quoted(text)}`);
}

function sizeOf(setting: string): [string, number] {
  const [, name, size = ""] = /^(.+)=(.*)$/s.exec(setting) ?? [];
  if (name === undefined) throw misuse(`--dim takes NAME=SIZE, but got ${quoted(setting)}`);
  return [name, count(size, `the size of ${quoted(name)}`, 0)];
}

function oneOf<Choice extends string>(
  text: string,
  subject: string,
  choices: readonly Choice[],
): Choice {
  const choice = choices.find((each) => each === text);
  if (choice !== undefined) return choice;
  throw misuse(`${subject} must be one of ${choices.join(", ")}, but is ${quoted(text)}`);
}

type Parsed = ReturnType<typeof parseArgs<{ options: typeof options; allowPositionals: true }>>;

function parsed(args: string[]): Parsed {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw misuse((error as Error).message.split(/\.\s/)[0] ?? "");
  }
}

/** `generate` checks them too, but only after the model's download. */
function settingsOf(values: Parsed["values"]): Settings {
  const settings: Settings = {};
  for (const [flag, name] of Object.entries(numericSettings)) {
    const text = values[flag as keyof typeof numericSettings];
    if (text === undefined) continue;
    const isNumber = text.trim() !== "" && !Number.isNaN(Number(text));
    const problem = problemWith(name, isNumber ? Number(text) : text);
    if (problem) throw misuse(`--${flag} ${problem}`);
    settings[name] = Number(text);
  }
  if (values.stop?.includes("")) throw misuse("--stop must not be empty");
  return values.stop ? { ...settings, stop: values.stop } : settings;
}

function generateRequest(
  common: CommonRequest,
  values: Parsed["values"],
  prompts: string[],
): GenerateRequest {
  const { system, raw = false, file, precision } = values;
  if (prompts.length > 1)
    throw misuse(`generate takes one prompt, but got ${prompts.length} words. Put it in quotes`);
  if (raw && system !== undefined)
    throw misuse("--system needs the chat template, which --raw leaves out");
  return {
    ...common,
    command: "generate",
    prompt: prompts[0],
    system,
    raw,
    file,
    precision: precision === undefined ? undefined : oneOf(precision, "--precision", precisions),
    settings: settingsOf(values),
  };
}

function switchRequest(values: Parsed["values"], sources: string[]): SwitchRequest {
  const { undo = false, "dry-run": dryRun = false, json = false } = values;
  const [source] = sources;
  if (source === "" || sources.length > 1)
    throw misuse("switch takes one source of Fourlane, or none");
  if (undo && source !== undefined) throw misuse("switch --undo takes no source");
  return { command: "switch", source, undo, dryRun, json };
}

export function readArguments(
  args: string[],
): Request | GenerateRequest | SwitchRequest | "help" | "version" {
  const { values, positionals } = parsed(args);
  const [name, model, ...inputs] = positionals;
  if (values.help || name === "help") return "help";
  if (values.version) return "version";
  if (name === undefined || !Object.hasOwn(optionsOf, name)) {
    const problem = name === undefined ? "a command is missing" : `${quoted(name)} is no command`;
    throw misuse(`${problem}. They are ${Object.keys(optionsOf).join(", ")}`);
  }
  const command = name as keyof typeof optionsOf;
  const taken = ["json", command !== "switch" && "threads", ...optionsOf[command]];
  const stray = Object.keys(values).find((option) => !taken.includes(option));
  if (stray !== undefined) throw misuse(`${command} does not take --${stray}`);
  if (command === "switch") return switchRequest(values, positionals.slice(1));
  if (model === undefined) throw misuse(`${command} needs a model`);
  if (command === "inspect" && inputs.length > 0) throw misuse("inspect takes only a model");
  const { threads = "auto", device = "cpu", runs, output, trace } = values;
  const common: CommonRequest = {
    model,
    threads: threads === "auto" ? threads : count(threads, "--threads", 1),
    device: oneOf(device, "--device", devices),
    json: values.json ?? false,
  };
  if (command === "generate") return generateRequest(common, values, inputs);
  return {
    ...common,
    command,
    inputs: [...inputs, ...(values.input ?? [])],
    sizes: new Map(values.dim?.map(sizeOf)),
    runs: runs === undefined ? undefined : count(runs, "--runs", 1),
    output,
    trace,
  };
}
