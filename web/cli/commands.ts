import { escaped, quoted, quotedList } from "../base/messages.ts";
import type { ModelValue } from "../base/values.ts";
import { type Engine, init } from "../graph/engine.ts";
import type { Progress } from "../io/source.ts";
import type { DeviceModel } from "../model/device_model.ts";
import { inspect } from "../model/inspect.ts";
import { load } from "../model/load.ts";
import type { Model } from "../model/model.ts";
import type { Profile } from "../model/profile.ts";
import { preview, typeText, valueTypeText } from "../tools/format.ts";
import { byReason, deviceText } from "../tools/placement.ts";
import { byKernel, meanProfile } from "../tools/profiles.ts";
import { freeSizes } from "../tools/samples.ts";
import { median, timeRuns, warmUp } from "../tools/timing.mjs";
import { bytesText, durationText } from "../tools/units.mjs";
import { isTensor } from "../tools/values.ts";
import type { Request } from "./arguments.ts";
import { gpuFor } from "./dawn.ts";
import { explained } from "./failure.ts";
import { type Feeds, readFeeds } from "./inputs.ts";
import { numberText, type Output, outputsToJson, toJson } from "./json.ts";
import { save, saveOutputs } from "./outputs.ts";
import { shortened, table, withProgressBar } from "./terminal.ts";

/** Only the form that is asked for is made. */
export interface Report {
  text(): string;
  json(): string;
  exitCode?: number | undefined;
}

type Results = Record<string, ModelValue>;

interface Prepared {
  /** Only `load` takes a GPU, and it does not show its engine. */
  engine: Engine | undefined;
  model: Model<Results> | DeviceModel<Results>;
  feeds: Feeds["feeds"];
  /** From the last byte of the files. */
  loadMilliseconds: number;
}

async function prepare(request: Request): Promise<Prepared> {
  const { threads, device } = request;
  const gpu = gpuFor(device);
  const engine = gpu ? undefined : await init({ threads });
  let start = 0;
  const model = await withProgressBar<Prepared["model"]>((bar) => {
    const onProgress = (progress: Progress): void => {
      bar.onProgress(progress);
      start = performance.now();
    };
    if (engine) return engine.load<Results>(request.model, { onProgress });
    return load<Results>(request.model, { engine: "full", threads, device, gpu, onProgress });
  });
  const loadMilliseconds = performance.now() - start;
  // Apart, so that converting the inputs does not count as the model's memory.
  const { feeds, madeUp } = await readFeeds(request, await init({ threads: 1 }), model);
  for (const input of model.inputs.filter(({ name }) => Object.hasOwn(madeUp, name))) {
    const type = valueTypeText(madeUp[input.name] as ModelValue, input);
    console.error(`Made up input ${quoted(input.name)}: ${type}`);
  }
  return { engine, model, feeds, loadMilliseconds };
}

/** Runs may add to the placement, or leave the GPU. So ask after them. */
function placementText({ device, placement }: Prepared["model"]): string {
  if (device === "cpu") return "";
  if (placement.length === 0) return "No node stayed on the CPU.";
  const rows = byReason(placement).map(({ opType, reason, names }) => [
    `${names.length} x`,
    opType,
    reason,
    names[0] ? `${names[0]}${names.length > 1 ? ", ..." : ""}` : "",
  ]);
  return `On the CPU\n${table(rows, ">")}`;
}

async function inspectModel({ model }: Request): Promise<Report> {
  const { error, ...found } = await withProgressBar((options) => inspect(model, options));
  const ports = (list: typeof found.inputs): string =>
    table(list.map((port) => [port.name, typeText(port)]));
  const operators = found.operators.map(({ name, count, isSupported }) => [
    `${count}`,
    name,
    isSupported ? "" : "unsupported",
  ]);
  const metadata = Object.entries(found.metadata).map((entry) => entry.map(shortened));
  const needs =
    found.engine === "full" ? `, which it needs for ${quotedList(found.needsFull)}` : "";
  const verdict = `Fourlane can run it. A page downloads the ${found.engine} engine${needs}.`;
  const parts = [
    `${bytesText(found.bytes)}, opset ${found.opset}, external data: ${quotedList(found.externalData)}`,
    `Inputs\n${ports(found.inputs)}`,
    `Free sizes: ${quotedList(freeSizes(found.inputs))}`,
    `Outputs\n${ports(found.outputs)}`,
    ...(metadata.length > 0 ? [`Metadata\n${table(metadata)}`] : []),
    `Operators\n${table(operators, ">")}`,
    error ? `It cannot run: ${error.code}: ${escaped(error.message)}` : verdict,
  ];
  return {
    text: () => parts.join("\n\n"),
    json: () => toJson({ ...found, error: error && { code: error.code, message: error.message } }),
    exitCode: error ? explained(error).exitCode : 0,
  };
}

async function run(request: Request): Promise<Report> {
  const { model, feeds } = await prepare(request);
  const results = await model.run(feeds);
  const outputs = Object.entries(results).map(([name, value]) => ({
    port: model.outputs.find((port) => port.name === name) as Output["port"],
    value,
  }));
  if (request.device !== "cpu")
    console.error(`Ran on ${escaped(deviceText(model))}\n${placementText(model)}`.trimEnd());
  const files = request.output === undefined ? [] : await saveOutputs(outputs, request.output);
  const mostShown = 8;
  const rows = outputs.map(({ port, value }, i) => [
    port.name,
    valueTypeText(value, port),
    files[i] ?? preview(value, mostShown, (float) => numberText(float, port.type), port.type),
  ]);
  const saved = outputs.map(({ port: { name, type, container }, value }, i) => [
    name,
    { type, ...(isTensor(value) ? { shape: value.shape } : { container }), file: files[i] },
  ]);
  return {
    text: () => table(rows),
    json: () => (files.length > 0 ? toJson(Object.fromEntries(saved)) : outputsToJson(outputs)),
  };
}

function engineRows({ info: { simd, threads, heapBytes } }: Engine): string[][] {
  return [
    ["Memory", bytesText(heapBytes)],
    ["Engine", `${simd} build, ${threads} thread${threads > 1 ? "s" : ""}`],
  ];
}

async function bench(request: Request): Promise<Report> {
  const { engine, model, feeds, loadMilliseconds } = await prepare(request);
  const once = (): unknown => model.run(feeds);
  const [firstRunMilliseconds = 0] = await timeRuns(once, { runs: 1 });
  await warmUp(once);
  const times = await timeRuns(once, { runs: request.runs, milliseconds: 2000 });
  const runs = times.length;
  const milliseconds = {
    median: median(times),
    fastest: times.reduce((a, b) => Math.min(a, b)),
    slowest: times.reduce((a, b) => Math.max(a, b)),
  };
  const [typical, fastest, slowest] = Object.values(milliseconds).map(durationText);
  const rows = [
    ["Load", durationText(loadMilliseconds)],
    ["First run", durationText(firstRunMilliseconds)],
    ["Run", `${typical}, the median of ${runs} from ${fastest} to ${slowest}`],
    ...(engine ? engineRows(engine) : [["Device", deviceText(model)]]),
  ];
  const { simd, threads, heapBytes } = engine?.info ?? {};
  const { device, placement } = model;
  const figures = { loadMilliseconds, firstRunMilliseconds, runs, milliseconds, heapBytes };
  return {
    text: () => `${table(rows)}\n\n${placementText(model)}`.trimEnd(),
    json: () => toJson({ ...figures, simd, threads, device, placement }),
  };
}

/** In the Trace Event Format, whose times are microseconds. */
function traceOf({ steps }: Profile): string {
  let end = 0;
  const traceEvents = steps.map(({ name, opType, kernel, shape, milliseconds }) => {
    const [ts, dur] = [end, milliseconds * 1000];
    end += dur;
    return { name: kernel, cat: opType, ph: "X", pid: 1, tid: 1, ts, dur, args: { name, shape } };
  });
  return JSON.stringify({ traceEvents });
}

async function profile(request: Request): Promise<Report> {
  const { model, feeds } = await prepare(request);
  await warmUp(() => model.run(feeds));
  const found = await meanProfile(model, feeds, request.runs);
  if (request.trace !== undefined) await save(request.trace, traceOf(found));
  const time = ({ milliseconds }: { milliseconds: number }): string[] => [
    durationText(milliseconds),
    `${((100 * milliseconds) / (found.milliseconds || 1)).toFixed(1)}%`,
  ];
  const kernels = byKernel(found).map((sum) => [...time(sum), `${sum.steps} x`, sum.kernel]);
  const slowest = [...found.steps].sort((a, b) => b.milliseconds - a.milliseconds).slice(0, 10);
  const steps = slowest.map((step) => [...time(step), step.kernel, `[${step.shape}]`, step.name]);
  const [weights, activations] = [found.weightBytes, found.activationBytes].map(bytesText);
  const parts = [
    `${durationText(found.milliseconds)} a run, with ${weights} of weights and ${activations} of activations`,
    `By kernel\n${table(kernels, ">>>")}`,
    `Slowest steps\n${table(steps, ">>")}`,
  ];
  return { text: () => parts.join("\n\n"), json: () => toJson(found) };
}

export const commands = { inspect: inspectModel, run, bench, profile };
