import { copyOf } from "../base/arrays.ts";
import { asBytes, type Bytes } from "../base/bytes.ts";
import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";
import { elementCount } from "../base/shape.ts";
import type { Tensor, TensorInfo, TensorLike } from "../base/tensor.ts";
import { LoadedModel } from "../model/loaded_model.ts";
import type { Model } from "../model/model.ts";
import type { Profile } from "../model/profile.ts";
import type { Address, Weights } from "../wasm/exports.ts";
import { collectFile, offerFiles } from "../wasm/files.ts";
import type { Runtime } from "../wasm/runtime.ts";
import type { OptimizerOptions } from "./optimizer.ts";
import { float, required } from "./options.ts";
import { namedOutputs, type Value } from "./value.ts";

/** What a trainer minimizes, and how. */
export interface TrainerOptions {
  /** The value to minimize. It must be a single float32. */
  loss: Value;
  optimizer: OptimizerOptions;
  /**
   * The parameters to train, as names or as values. The default is every parameter that has a
   * gradient.
   */
  parameters?: readonly (string | Value)[] | undefined;
  /**
   * Clips the gradients: if the norm of all of them together is above this, they are scaled down to
   * it.
   */
  maxGradientNorm?: number | undefined;
}

type Feeds = Readonly<Record<string, TensorLike>>;
type Outputs = Readonly<Record<string, Value>>;

/**
 * Trains the parameters of a graph. The weights and the optimizer's state stay in the engine
 * between steps.
 */
export interface Trainer extends Resource {
  /** The inputs that you must feed to `step`. */
  readonly inputs: readonly TensorInfo[];
  /** The names of the parameters that are trained. */
  readonly parameters: readonly string[];
  /** How many steps have been taken. */
  readonly steps: number;
  /** The current learning rate. You may change it between steps. */
  learningRate: number;
  /**
   * Trains on one batch, and returns the loss from before the update. If it throws, nothing has
   * changed. Given an array of batches, it runs one at a time, updates the weights once from the
   * mean of their gradients, and returns the mean of their losses.
   */
  step(feeds: Feeds | readonly Feeds[]): number;
  /**
   * Computes any values of the graph, by default the loss, with the current weights and without
   * dropout. You may pass the same feeds as to `step`, even if these values do not need them all.
   */
  evaluate(feeds: Feeds, outputs?: Outputs): Record<string, Tensor>;
  /** Times the forward and the backward pass of a step, without changing the weights. */
  profile(feeds: Feeds): Profile;
  /** Returns a copy of the current weights. */
  weights(): Record<string, Tensor<"float32">>;
  /**
   * Compiles a model for inference, with a copy of the current weights. The outputs are by default
   * those of the ONNX file that the graph was loaded from.
   */
  build(outputs?: Outputs): Model;
  /** Returns the model that `build` would give, as the bytes of an ONNX file. */
  toOnnx(outputs?: Outputs): Uint8Array<ArrayBuffer>;
  /**
   * Returns a checkpoint: a safetensors file with the weights, the optimizer's state, `steps` and
   * `learningRate`.
   */
  save(): Uint8Array<ArrayBuffer>;
  /**
   * Resumes from a checkpoint that `save` returned. If that was saved with other parameters or
   * another optimizer, or is damaged, it throws a `badCheckpoint` error.
   */
  restore(checkpoint: Bytes): void;
  /**
   * Returns the adapters of `lora` alone, as a safetensors file in PEFT's layout. Pass it as `adapter`
   * to `load` or to `lora`.
   */
  saveAdapter(): Uint8Array<ArrayBuffer>;
}

/** Each choice of outputs has a graph and plans of its own, so only this many are kept. */
const evaluatorsKept = 2;

/** @internal */
export class GraphTrainer implements Trainer {
  readonly inputs: readonly TensorInfo[];
  readonly parameters: readonly string[];
  readonly #runtime: Runtime;
  readonly #graph: object;
  readonly #loss: Value;
  readonly #weights: Weights[] = [];
  readonly #model: LoadedModel;
  readonly #evaluators = new Map<string, LoadedModel>();
  #address: Address;

  /** Takes over `address`. */
  constructor(runtime: Runtime, address: Address, graph: object, loss: Value) {
    this.#runtime = runtime;
    this.#address = address;
    this.#graph = graph;
    this.#loss = loss;
    try {
      runtime.check(runtime.full.listWeights(address, this.#weights));
      this.#model = this.#newModel(null, false);
    } catch (error) {
      runtime.full.freeTrainer(address);
      throw error;
    }
    runtime.watch(this, "freeTrainer", address);
    this.inputs = this.#model.inputs;
    this.parameters = Object.freeze(this.#weights.map(({ name }) => name));
  }

  get steps(): number {
    return this.#runtime.full.trainerSteps(this.#alive);
  }

  get learningRate(): number {
    return this.#runtime.full.learningRate(this.#alive);
  }

  set learningRate(rate: number) {
    const checked = float(required(rate, "learningRate"), "learningRate");
    this.#runtime.check(this.#runtime.full.setLearningRate(this.#alive, checked));
  }

  step(feeds: Feeds | readonly Feeds[]): number {
    const runtime = this.#runtime;
    const model = this.#living;
    const batches: readonly unknown[] = Array.isArray(feeds) ? feeds : [feeds];
    const count = batches.length;
    if (count === 0) throw new FourlaneError("badInput", "a step needs at least one batch");
    const checked = [];
    let index = 0;
    let loss = 0;
    try {
      for (; index < count; index++) checked.push(model.checkFeeds(batches[index]));
      index = 0;
      for (const batch of checked) {
        loss = model.feedChecked(batch, (session) =>
          runtime.checkRun(() => runtime.full.takeStep(this.#alive, session.address, index, count)),
        );
        index++;
      }
    } catch (cause) {
      if (count === 1 || !(cause instanceof FourlaneError)) throw cause;
      // The update comes with the last batch, but is made of them all.
      if (cause.code === "notFinite" && index === count - 1) throw cause;
      throw new FourlaneError(cause.code, `at batches[${index}]: ${cause.message}`, { cause });
    }
    return runtime.view("float32", loss, 1)[0] as number;
  }

  evaluate(feeds: Feeds, outputs: Outputs = { loss: this.#loss }): Record<string, Tensor> {
    const { names, ids } = namedOutputs(this.#graph, outputs);
    const key = JSON.stringify([names, ids]);
    let model = this.#evaluators.get(key);
    this.#evaluators.delete(key);
    for (const [oldest, unused] of this.#evaluators) {
      if (this.#evaluators.size < evaluatorsKept) break;
      unused.dispose();
      this.#evaluators.delete(oldest);
    }
    this.#runtime.post(ids);
    model ??= this.#newModel(names, true);
    this.#evaluators.set(key, model);
    return model.feed(this.#withoutUnused(feeds, model), (session) => {
      session.run();
      const results = session.outputs.map(({ name }, i) => [name, session.result(i)]);
      this.#runtime.full.releaseOutputs(session.address);
      return Object.fromEntries(results);
    });
  }

  profile(feeds: Feeds): Profile {
    return this.#living.profile(feeds);
  }

  weights(): Record<string, Tensor<"float32">> {
    this.#checkAlive();
    const type = "float32";
    const copies = this.#weights.map(({ name, shape, address }) => {
      const data = copyOf(type, this.#runtime.view(type, address, elementCount(shape)));
      return [name, { type, shape: [...shape], data }];
    });
    return Object.fromEntries(copies);
  }

  build(outputs?: Outputs): Model {
    const { names, ids } = namedOutputs(this.#graph, outputs);
    this.#runtime.post(ids);
    return this.#newModel(names, false);
  }

  toOnnx(outputs?: Outputs): Uint8Array<ArrayBuffer> {
    const { names, ids } = namedOutputs(this.#graph, outputs);
    this.#runtime.post(ids);
    return this.#write(names);
  }

  save(): Uint8Array<ArrayBuffer> {
    return this.#write(null);
  }

  saveAdapter(): Uint8Array<ArrayBuffer> {
    const runtime = this.#runtime;
    return collectFile(runtime, (pieces) => runtime.full.writeAdapter(this.#alive, pieces));
  }

  restore(checkpoint: Bytes): void {
    const bytes = asBytes(checkpoint);
    if (bytes === undefined) {
      const message = `restore takes the bytes of a checkpoint, but got ${described(checkpoint)}`;
      throw new FourlaneError("badCheckpoint", message);
    }
    const runtime = this.#runtime;
    runtime.check(runtime.full.restoreTrainer(this.#alive, offerFiles(runtime, bytes)));
  }

  dispose(): void {
    if (this.#address === 0) return;
    for (const model of [this.#model, ...this.#evaluators.values()]) model.dispose();
    this.#evaluators.clear();
    this.#runtime.release(this, "freeTrainer", this.#address);
    this.#address = 0;
  }

  [disposeKey](): void {
    this.dispose();
  }

  #checkAlive(): void {
    this.#runtime.checkAlive();
    if (this.#address === 0) throw new FourlaneError("disposed", "the trainer is disposed");
  }

  get #alive(): Address {
    this.#checkAlive();
    return this.#address;
  }

  get #living(): LoadedModel {
    this.#checkAlive();
    return this.#model;
  }

  /** The values of the outputs are in the mailbox. */
  #newModel(names: string[] | null, sharesWeights: boolean): LoadedModel {
    const runtime = this.#runtime;
    return new LoadedModel(
      runtime,
      runtime.checkWithRoom(() => runtime.full.trainerModel(this.#alive, names, sharesWeights)),
    );
  }

  #write(names: string[] | null): Uint8Array<ArrayBuffer> {
    const runtime = this.#runtime;
    return collectFile(runtime, (pieces) => runtime.full.writeTrained(this.#alive, names, pieces));
  }

  #withoutUnused(feeds: Feeds, model: Model): Feeds {
    const has = (inputs: readonly TensorInfo[], name: string): boolean =>
      inputs.some((input) => input.name === name);
    const isUsed = (name: string): boolean => has(model.inputs, name) || !has(this.inputs, name);
    if (Object.keys(feeds ?? {}).every(isUsed)) return feeds;
    return Object.fromEntries(Object.entries(feeds).filter(([name]) => isUsed(name)));
  }
}
