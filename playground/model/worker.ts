import { expose } from "comlink";
import {
  type DeviceModel,
  FourlaneError,
  init,
  load,
  type Model,
  type ModelValue,
  type Outline,
  outline,
} from "fourlane";
import { byReason, type CpuNodes, deviceText } from "../../web/tools/placement.ts";
import { byKernel, type KernelTime, meanProfile } from "../../web/tools/profiles.ts";
import { madeUpValue } from "../../web/tools/samples.ts";
import { median, timeBatches, warmUp } from "../../web/tools/timing.mjs";
import { converted } from "../../web/tools/values.ts";
import type { Weights } from "./files.ts";
import { type Picture, prepare } from "./preprocessing.ts";
import { sampleModel } from "./sample.ts";

export type Values = Record<string, ModelValue>;

export type Device = "cpu" | "webgpu" | "auto";

/** What the inputs are made of. */
export interface Settings {
  sizes: Map<string, number>;
  /** The value of each element, for the inputs of integers or strings. */
  fills: Map<string, number | string>;
  picture: Picture | undefined;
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
  feeds: Values;
  /** The picture among the feeds. */
  seen: ImageData | undefined;
  outputs: Values;
  inputPorts: Model<Values>["inputs"];
  outputPorts: Model<Values>["outputs"];
}

const starting = init({ threads: 1 });
let loaded: { model: Model<Values> | DeviceModel<Values>; device: Device; milliseconds: number };

async function feedsFor({
  sizes,
  fills,
  picture,
}: Settings): Promise<Pick<Measured, "feeds" | "seen">> {
  // Apart, so that this does not count as the model's memory.
  const converter = await init({ threads: 1 });
  const feeds = new Map<string, ModelValue>();
  let seen: ImageData | undefined;
  try {
    for (const input of loaded.model.inputs) {
      if (input.name === picture?.input) {
        const prepared = await prepare(picture, input, sizes);
        feeds.set(input.name, converted(converter, input, prepared.tensor));
        seen = prepared.seen;
      } else feeds.set(input.name, madeUpValue(converter, input, sizes, fills.get(input.name)));
    }
  } finally {
    converter.dispose();
  }
  return { feeds: Object.fromEntries(feeds), seen };
}

const api = {
  sample: async (): Promise<File> => sampleModel(await starting),

  outline: (file: File): Promise<Outline> => outline(file),

  /** A worker loads one model. Returns what is wrong with the files, and throws other failures. */
  async load(file: File, externalData: Weights, device: Device): Promise<string | undefined> {
    const engine = await starting;
    const start = performance.now();
    try {
      const model =
        device === "cpu"
          ? await engine.load<Values>(file, { externalData })
          : await load<Values>(file, { externalData, engine: "full", threads: 1, device });
      loaded = { model, device, milliseconds: performance.now() - start };
      return undefined;
    } catch (error) {
      if (error instanceof FourlaneError && ["badModel", "unsupported"].includes(error.code))
        return error.message;
      throw error;
    }
  },

  async measure(settings: Settings): Promise<Measured> {
    const { model, device, milliseconds: loadMilliseconds } = loaded;
    const { feeds, seen } = await feedsFor(settings);
    const outputs = await model.run(feeds);
    await warmUp(() => model.run(feeds));
    const runMilliseconds = median(await timeBatches(() => model.run(feeds), 500));
    const kernels = model.device === "cpu" ? byKernel(await meanProfile(model, feeds)) : undefined;
    return {
      loadMilliseconds,
      runMilliseconds,
      heapBytes: device === "cpu" ? (await starting).info.heapBytes : undefined,
      device: model.device,
      deviceName: deviceText(model),
      onCpu: byReason(model.placement),
      kernels,
      feeds,
      seen,
      outputs,
      inputPorts: model.inputs,
      outputPorts: model.outputs,
    };
  },

  /** One round of a race. */
  time: (feeds: Values): Promise<number[]> => timeBatches(() => loaded.model.run(feeds), 150),
};

export type ModelApi = typeof api;
expose(api);
