import { expose } from "comlink";
import { type Inspection, init, inspect, type Model, type PlainTensor } from "fourlane";
import { byKernel, type KernelTime, meanProfile } from "../../web/tools/profiles.ts";
import { sampleOf } from "../../web/tools/samples.ts";
import { median, timeRuns, warmUp } from "../../web/tools/timing.mjs";
import { converted } from "../../web/tools/values.ts";
import { fileFor, type ModelFiles } from "./files.ts";
import { sampleModel } from "./sample.ts";

export type Tensors = Record<string, PlainTensor>;

export interface Opened extends Omit<Inspection, "error"> {
  /** Why it cannot run. */
  refusal: string | undefined;
  /** The names of external data that none of the files has. */
  missing: string[];
}

export interface Measured {
  loadMilliseconds: number;
  runMilliseconds: number;
  heapBytes: number;
  kernels: KernelTime[];
  feeds: Tensors;
  outputs: Tensors;
}

const starting = init({ threads: 1 });
let source: { file: File; externalData: Map<string, File> };
let loaded: { model: Model; milliseconds: number } | undefined;

async function load(): Promise<NonNullable<typeof loaded>> {
  const engine = await starting;
  const start = performance.now();
  const model = await engine.load(source.file, { externalData: source.externalData });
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

  /** `fills` has the value of each integer input. */
  async measure(sizes: Map<string, number>, fills: Map<string, number>): Promise<Measured> {
    loaded ??= await load();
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
    const outputs = model.run(feeds);
    await warmUp(() => model.run(feeds));
    const runMilliseconds = median(await timeRuns(() => model.run(feeds), { milliseconds: 500 }));
    const kernels = byKernel(await meanProfile(model, feeds));
    const { heapBytes } = (await starting).info;
    return { loadMilliseconds, runMilliseconds, heapBytes, kernels, feeds, outputs };
  },

  /** One round of a race. */
  time: (feeds: Tensors): Promise<number[]> =>
    timeRuns(() => loaded?.model.run(feeds), { milliseconds: 150 }),
};

export type ModelApi = typeof api;
expose(api);
