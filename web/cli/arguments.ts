import { parseArgs } from "node:util";
import { quoted } from "../base/messages.ts";
import { Failure } from "./failure.ts";

/** The options of each command, beside --json and --threads. */
const optionsOf = {
  inspect: [],
  run: ["device", "dim", "input", "output"],
  bench: ["device", "dim", "input", "runs"],
  profile: ["dim", "input", "runs", "trace"],
};

const devices = ["cpu", "webgpu", "auto"] as const;

export interface Request {
  command: keyof typeof optionsOf;
  model: string;
  inputs: string[];
  sizes: Map<string, number>;
  threads: number | "auto";
  device: (typeof devices)[number];
  json: boolean;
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

function deviceOf(text: string): Request["device"] {
  const device = devices.find((each) => each === text);
  if (device !== undefined) return device;
  throw misuse(`--device must be one of ${devices.join(", ")}, but is ${quoted(text)}`);
}

type Parsed = ReturnType<typeof parseArgs<{ options: typeof options; allowPositionals: true }>>;

function parsed(args: string[]): Parsed {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw misuse((error as Error).message.split(/\.\s/)[0] ?? "");
  }
}

export function readArguments(args: string[]): Request | "help" | "version" {
  const { values, positionals } = parsed(args);
  const [name, model, ...inputs] = positionals;
  if (values.help || name === "help") return "help";
  if (values.version) return "version";
  if (name === undefined || !Object.hasOwn(optionsOf, name)) {
    const problem = name === undefined ? "a command is missing" : `${quoted(name)} is no command`;
    throw misuse(`${problem}. They are ${Object.keys(optionsOf).join(", ")}`);
  }
  const command = name as Request["command"];
  if (model === undefined) throw misuse(`${command} needs a model`);
  const taken = ["json", "threads", ...optionsOf[command]];
  const stray = Object.keys(values).find((option) => !taken.includes(option));
  if (stray !== undefined) throw misuse(`${command} does not take --${stray}`);
  if (command === "inspect" && inputs.length > 0) throw misuse("inspect takes only a model");
  const { threads = "auto", device = "cpu", runs, output, trace } = values;
  return {
    command,
    model,
    inputs: [...inputs, ...(values.input ?? [])],
    sizes: new Map(values.dim?.map(sizeOf)),
    threads: threads === "auto" ? threads : count(threads, "--threads", 1),
    device: deviceOf(device),
    json: values.json ?? false,
    runs: runs === undefined ? undefined : count(runs, "--runs", 1),
    output,
    trace,
  };
}
