// Fine-tuning, in its worker. That is ended afterwards, so only files need to be closed.

import { FourlaneError } from "../../base/errors.ts";
import { reasonOf } from "../../base/messages.ts";
import type { Graph } from "../../graph/graph.ts";
import type { Value } from "../../graph/value.ts";
import type { FetcherFor } from "../../io/cache_hooks.ts";
import { closeFiles, type ModelFile, readModelFile } from "../../io/model_file.ts";
import { withCache } from "../../model/cache.ts";
import { startRuntime } from "../../wasm/loader.ts";
import type { Runtime } from "../../wasm/runtime.ts";
import { readConfigs } from "../configs.ts";
import { Folder, type Json } from "../folder.ts";
import { keepingIn } from "../kept_files.ts";
import { importLibraries } from "../libraries.ts";
import { seededRandom } from "../sampler.ts";
import { Vocabulary } from "../vocabulary.ts";
import { Learner } from "./learner.ts";
import { graphOf } from "./model_graph.ts";
import type { TuningSettings } from "./options.ts";
import type { TuningJob, TuningNotice } from "./protocol.ts";
import { type Sequence, sequencesOf } from "./sequences.ts";

const defaults = { batchSize: 2, learningRate: 1e-3, rank: 8, alphaPerRank: 2 };

/** By default there are as many epochs as give this many steps, within bounds. */
const usualSteps = 75;
const usualEpochs = { least: 2, most: 10 };

/** The share of the steps over which the learning rate rises. It then falls in a line. */
const warmUp = 0.1;

function rateFactor(step: number, steps: number): number {
  const peak = Math.ceil(warmUp * steps);
  return Math.min(step / peak, (steps + 1 - step) / (steps + 1 - peak));
}

function shuffled<Item>(items: readonly Item[], random: () => number): Item[] {
  const keyed = items.map((item) => ({ item, key: random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

function refuseChange(option: string): never {
  const problem = `the generator's adapter was made with another value of ${option}`;
  const fix = "Leave that option out to go on from it, or pass resume: false to start afresh";
  throw new FourlaneError("badInput", `${problem}. ${fix}`);
}

function addNewAdapter(g: Graph, settings: TuningSettings): Value[] {
  const { rank = defaults.rank, alpha = defaults.alphaPerRank * rank, targets, seed } = settings;
  try {
    return g.lora({ rank, alpha, targets, seed });
  } catch (cause) {
    const isAdapted = g.parameters.some((name) => name.endsWith(".lora_A.weight"));
    // Only targets can be the caller's fault.
    if ((targets && !isAdapted) || Object(cause).code !== "badInput") throw cause;
    const hint = isAdapted
      ? "Load the original file, with the adapter as the option adapter"
      : "A merged decoder hides its layers in an If node, so choose another file";
    throw new FourlaneError("unsupported", `${reasonOf(cause)}. ${hint}`);
  }
}

async function adaptedGraph(
  runtime: Runtime,
  file: ModelFile,
  { adapter, settings }: TuningJob,
): Promise<[Graph, Value[]]> {
  let g = await graphOf(runtime, file);
  if (!adapter) return [g, addNewAdapter(g, settings)];
  const { rank, alpha, targets } = settings;
  let targeted: string[] | undefined;
  if (targets) {
    g.lora({ rank: 1, targets });
    targeted = g.parameters;
    g.dispose();
    g = await graphOf(runtime, file);
  }
  const parameters = g.lora({ adapter, alpha });
  if (targeted && targeted.sort().join() !== g.parameters.sort().join()) refuseChange("targets");
  if (rank !== undefined && parameters[0]?.shape?.[0] !== rank) refuseChange("rank");
  return [g, parameters];
}

async function learnerFor(file: ModelFile, job: TuningJob, config: Json): Promise<Learner> {
  const [g, parameters] = await adaptedGraph(await startRuntime(job.engine), file, job);
  return new Learner(g, parameters, config);
}

/** It reads the same files as a generator does, so the cache keeps them as they are. */
async function prepare(job: TuningJob, fetcherFor: FetcherFor): Promise<[Learner, Sequence[][]]> {
  const folder = new Folder(job.place, undefined, fetcherFor);
  const [configs, libraries] = await Promise.all([readConfigs(folder), importLibraries()]);
  const vocabulary = new Vocabulary(configs, libraries);
  const examples = sequencesOf(job.examples, vocabulary, configs, job.settings.templateVariables);
  const place = await folder.findModel(job.file, configs.modelFile);
  const file = await readModelFile(place, {}, fetcherFor);
  try {
    return [await learnerFor(file, job, configs.model), examples];
  } catch (cause) {
    if (!(cause instanceof FourlaneError) || cause.code !== "unsupported") throw cause;
    throw new FourlaneError(cause.code, `this model cannot be fine-tuned: ${cause.message}`);
  } finally {
    closeFiles(file);
  }
}

export async function train(
  job: TuningJob,
  tell: (notice: TuningNotice, transfer?: ArrayBuffer[]) => void,
): Promise<void> {
  const { files, settings } = job;
  const attempt = (fetcherFor = keepingIn(files)): Promise<[Learner, Sequence[][]]> =>
    prepare(job, fetcherFor);
  const [learner, examples] = await withCache(job.place, job, attempt, job.file);
  tell({ files });

  const { batchSize = defaults.batchSize, learningRate = defaults.learningRate } = settings;
  const stepsPerEpoch = Math.ceil(examples.length / batchSize);
  const enough = Math.max(Math.ceil(usualSteps / stepsPerEpoch), usualEpochs.least);
  const { epochs = Math.min(enough, usualEpochs.most), seed = 0 } = settings;
  const steps = epochs * stepsPerEpoch;
  const random = seededRandom(seed);
  for (let epoch = 1, step = 1; epoch <= epochs; epoch++) {
    const order = shuffled(examples, random);
    for (let first = 0; first < order.length; first += batchSize, step++) {
      const batch = order.slice(first, first + batchSize).flat();
      const loss = learner.step(batch, learningRate * rateFactor(step, steps));
      const adapter = learner.saveAdapter();
      tell({ progress: { step, steps, epoch, loss }, adapter }, [adapter.buffer]);
    }
  }
}
