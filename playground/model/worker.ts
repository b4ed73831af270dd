import { expose } from "comlink";
import {
  type DeviceModel,
  type Inspection,
  init,
  inspect,
  load,
  type Model,
  type PlainTensor,
} from "fourlane";
import { byReason, type CpuNodes, deviceText } from "../../web/tools/placement.ts";
import { byKernel, type KernelTime, meanProfile } from "../../web/tools/profiles.ts";
import { sampleOf } from "../../web/tools/samples.ts";
import { median, timeRuns, warmUp } from "../../web/tools/timing.mjs";
import { converted } from "../../web/tools/values.ts";
import { fileFor, type ModelFiles } from "./files.ts";
import { sampleModel } from "./sample.ts";

export type Tensors = Record<string, PlainTensor>;

export type Device = "cpu" | "webgpu" | "auto";

export interface Opened extends Omit<Inspection, "error"> {
  /** Why it cannot run. */
  refusal: string | undefined;
  /** The names of external data that none of the files has. */
  missing: string[];
}

export interface Measured {
  loadMilliseconds: number;
  runMilliseconds: number;
  /** Known only for the device "cpu": `load` does not show its engine. */
  heapBytes: number | undefined;
  device: "cpu" | "webgpu";
  /** With the adapter's name. */
  deviceName: string;
  onCpu: CpuNodes[];
  /** The GPU has no profile. */
  kernels: KernelTime[] | undefined;
  feeds: Tensors;
  outputs: Tensors;
}

const starting = init({ threads: 1 });
let source: { file: File; externalData: Map<string, File> };
let loaded: { model: Model | DeviceModel; milliseconds: number } | undefined;

async function loadFor(device: Device): Promise<NonNullable<typeof loaded>> {
  const engine = await starting;
  const start = performance.now();
  const { file, externalData } = source;
  const model =
    device === "cpu"
      ? await engine.load(file, { externalData })
      : await load(file, { externalData, engine: "full", threads: 1, device });
  return { model, milliseconds: performance.now() - start };
}

const api = {
  sample: async (): Promise<File> => sampleModel(await starting),

  async open(files: ModelFiles): Promise<Opened> {
    source = { file: files.model, externalData: new Map() };
    let { error, ...found } = await inspect(files.model);
    for (const name of found.externalData) {
      const file = fileFor(name, files);
      if (file) source.externalData.set(name, file);
    }
    const missing = found.externalData.filter((name) => !source.externalData.has(name));
    if (found.externalData.length > 0 && missing.length === 0)
      ({ error, ...found } = await inspect(files.model, { externalData: source.externalData }));
    return { ...found, refusal: error?.message, missing };
  },

  /** `fills` has the value of each integer input. A worker serves one `device`. */
  async measure(
    device: Device,
    sizes: Map<string, number>,
    fills: Map<string, number>,
  ): Promise<Measured> {
    loaded ??= await loadFor(device);
    const { model, milliseconds: loadMilliseconds } = loaded;
    // Apart, so that this does not count as the model's memory.
    const converter = await init({ threads: 1 });
    const feeds = Object.fromEntries(
      model.inputs.map((input) => [
        input.name,
        converted(converter, input, sampleOf(input, sizes, fills.get(input.name))),
      ]),
    );
    converter.dispose();
    const outputs = await model.run(feeds);
    await warmUp(() => model.run(feeds));
    const runMilliseconds = median(await timeRuns(() => model.run(feeds), { milliseconds: 500 }));
    const kernels = model.device === "cpu" ? byKernel(await meanProfile(model, feeds)) : undefined;
    const heapBytes = device === "cpu" ? (await starting).info.heapBytes : undefined;
    const where = {
      device: model.device,
      deviceName: deviceText(model),
      onCpu: byReason(model.placement),
    };
    return { loadMilliseconds, runMilliseconds, heapBytes, ...where, kernels, feeds, outputs };
  },

  /** One round of a race. */
  time: (feeds: Tensors): Promise<number[]> =>
    timeRuns(() => loaded?.model.run(feeds), { milliseconds: 150 }),
};

export type ModelApi = typeof api;
expose(api);
