import type { DataArray } from "../base/arrays.ts";
import { type ContainerFeed, toContainerFeed } from "../base/containers.ts";
import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { type Expectation, type Feed, own, toFeed } from "../base/feeds.ts";
import { described, quoted, quotedList, shapeText, tagOf } from "../base/messages.ts";
import { checkedShape } from "../base/shape.ts";
import type { DataType, Tensor, TensorInfo } from "../base/tensor.ts";
import { type Reference, weakly } from "../base/weak_reference.ts";
import type { Address, Port } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { type Binding, type BoundInput, checkBindable, createBinding } from "./binding.ts";
import type { HeapTensor } from "./heap_tensor.ts";
import type { Model, RunOptions } from "./model.ts";
import { type Profile, profileOf } from "./profile.ts";
import { keepSession, Session, type StatePair } from "./session.ts";
import { createStateful, type StatefulModel } from "./stateful.ts";

/** @internal */
export type Input = Port & Expectation;

/** By the positions of the inputs. */
type CheckedFeeds = readonly (Feed | ContainerFeed | undefined)[];

/** @internal What a model on a device shares with the one that it wraps. The methods check. */
export interface ModelParts {
  readonly runtime: Runtime;
  readonly address: Address;
  readonly inputs: readonly Input[];
  namedFeeds(feeds: unknown): Readonly<Record<string, unknown>>;
  inputPosition(name: unknown): number;
  outputPositions(wanted: unknown): number[];
  statesOf(carry: Readonly<Record<string, string>>, wanted: unknown): [number[], StatePair[]];
}

function infoOf({ hasDefault: _, ...info }: Port): TensorInfo {
  Object.freeze(info.shape);
  return Object.freeze(info);
}

/** @internal */
export class LoadedModel implements Model {
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly metadata: Model["metadata"];
  readonly device = "cpu";
  readonly placement = Object.freeze([] as const);
  readonly #runtime: Runtime;
  readonly #allInputs: readonly Input[];
  readonly #inputNames: ReadonlySet<string>;
  readonly #sessions = new Map<string, Session>();
  /** What ends with the model: bindings, and an engine that it has to itself. */
  readonly #dependents = new Set<Pick<Resource, "dispose">>();
  /** These end with it too, but may be collected before it. */
  readonly #stateful = new Set<Reference<StatefulModel>>();
  #address: Address;

  constructor(runtime: Runtime, address: Address) {
    this.#runtime = runtime;
    this.#address = address;
    runtime.watch(this, "freeModel", address);
    const inputs = runtime.wasm.modelPorts(address, false);
    this.#allInputs = inputs.map((port) => ({ ...port, subject: `input ${quoted(port.name)}` }));
    this.#inputNames = new Set(inputs.map((port) => port.name));
    this.inputs = Object.freeze(inputs.filter((port) => !port.hasDefault).map(infoOf));
    this.outputs = Object.freeze(runtime.wasm.modelPorts(address, true).map(infoOf));
    this.metadata = Object.freeze(Object.fromEntries(runtime.wasm.modelMetadata(address)));
  }

  run(feeds: unknown, options?: RunOptions): Record<string, Tensor> {
    return this.runWith(feeds, options?.outputs);
  }

  profile(feeds: unknown, options?: RunOptions): Profile {
    return this.feed(
      feeds,
      (session) => profileOf(this.#runtime, session.address),
      () => this.#sessionFor(options?.outputs),
    );
  }

  describe(): string {
    this.#checkAlive();
    const holder = { text: "" };
    this.#runtime.check(this.#runtime.wasm.describeModel(this.#address, holder));
    return holder.text;
  }

  parts(): ModelParts {
    return {
      runtime: this.#runtime,
      address: this.#address,
      inputs: this.#allInputs,
      namedFeeds: (feeds) => this.#checkedNames(feeds, "the feeds"),
      inputPosition: (name) => this.#inputPosition(name),
      outputPositions: (wanted) => this.#outputPositions(wanted),
      statesOf: (carry, wanted) => this.#statesOf(carry, wanted),
    };
  }

  /** The operators that keep this model from running on the lite engine. */
  fullOperators(): string[] {
    const names: string[] = [];
    this.#runtime.full.listFullOperators(this.#address, names);
    return names;
  }

  /**
   * Puts the feeds into a session, by default that for all outputs, and calls `work` with it. Both
   * may be done twice: see Runtime.withRoom.
   */
  feed<Result>(
    feeds: unknown,
    work: (session: Session) => Result,
    getSession?: () => Session,
  ): Result {
    return this.feedChecked(this.checkFeeds(feeds), work, getSession);
  }

  /** Reads everything of the caller's before the engine is called, which may grow its memory. */
  checkFeeds(feeds: unknown): CheckedFeeds {
    const given = this.#checkedNames(feeds, "the feeds");
    const inputs = this.#allInputs;
    const checked = new Array<Feed | ContainerFeed | undefined>(inputs.length);
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i] as Input;
      const value = own(given, input.name);
      if (value === undefined) continue;
      const feed = input.container ? toContainerFeed(value, input) : toFeed(value, input);
      if ("parts" in feed) feed.parts?.forEach(this.#takeOffHeap, this);
      else this.#takeOffHeap(feed);
      checked[i] = feed;
    }
    return checked;
  }

  /** As `feed`, for what `checkFeeds` has returned. */
  feedChecked<Result>(
    checked: CheckedFeeds,
    work: (session: Session) => Result,
    getSession = () => this.#sessionFor(undefined),
  ): Result {
    const inputs = this.#allInputs;
    return this.#runtime.withRoom(() => {
      const session = getSession();
      for (let i = 0; i < checked.length; i++) {
        const feed = checked[i];
        if (feed === undefined) session.leaveOut(i);
        else session.feed(i, (inputs[i] as Input).type, feed);
      }
      return work(session);
    });
  }

  #takeOffHeap(feed: Feed): void {
    if (this.#runtime.holds(feed.data)) feed.data = feed.data.slice();
  }

  hasInput(name: string): boolean {
    return this.#inputNames.has(name);
  }

  /** Also of an input that has a default, which `inputs` does not list. */
  inputType(name: string): DataType | undefined {
    return this.#allInputs.find((input) => input.name === name)?.type;
  }

  /** `takeFirst` is given the first output as a view, and returns the copy that it has made. */
  runWith(
    feeds: unknown,
    outputs: unknown,
    takeFirst?: (view: Tensor) => DataArray,
  ): Record<string, Tensor> {
    return this.#run(feeds, () => this.#sessionFor(outputs), takeFirst);
  }

  addDependent(dependent: Pick<Resource, "dispose">): void {
    this.#dependents.add(dependent);
  }

  /** Undefined stands for those that have been collected. */
  #forgetStateful(gone: StatefulModel | undefined): void {
    for (const each of this.#stateful) if (each.deref() === gone) this.#stateful.delete(each);
  }

  #run(
    feeds: unknown,
    getSession: () => Session,
    takeFirst?: (view: Tensor) => DataArray,
  ): Record<string, Tensor> {
    // Only the run may be repeated: once it has succeeded, a state has moved on.
    const [session, outputs] = this.feed(feeds, (fed) => [fed, fed.run()] as const, getSession);
    const results: Record<string, Tensor> = {};
    for (let i = 0; i < outputs.length; i++) {
      const value =
        i === 0 && takeFirst ? (outputs[0] as HeapTensor).read(takeFirst) : session.result(i);
      const { name } = session.outputs[i] as TensorInfo;
      if (name !== "__proto__") results[name] = value;
      else Object.defineProperty(results, name, { value, enumerable: true });
    }
    return results;
  }

  bind(shapes: Readonly<Record<string, readonly number[]>> = {}, options?: RunOptions): Binding {
    const given = this.#checkedNames(shapes, "the shapes");
    const bound: BoundInput[] = [];
    this.#allInputs.forEach((info, position) => {
      const shape = own(given, info.name);
      const isFixed = info.shape?.every((size) => typeof size === "number");
      if (info.container) {
        // An optional may stay empty, and the outputs may not need the input.
        const isNeeded = options?.outputs === undefined && !info.container.startsWith("optional");
        if (shape !== undefined || isNeeded) checkBindable(info);
      } else if (shape !== undefined || (isFixed && !info.hasDefault)) {
        checkBindable(info);
        bound.push({ info, position, shape: checkedShape(shape ?? info.shape, info.subject) });
      } else if (!info.hasDefault && options?.outputs === undefined) {
        checkBindable(info);
        const declared = info.shape === null ? "no shape" : shapeText(info.shape);
        const message = `the shape of ${info.subject} is missing, and the model declares ${declared}`;
        throw new FourlaneError("badInput", message);
      }
    });
    const outputs = this.#outputPositions(options?.outputs);
    for (const i of outputs) checkBindable(this.outputs[i] as TensorInfo);
    return this.#runtime.withRoom(() => this.#newBinding(bound, outputs));
  }

  #newBinding(bound: readonly BoundInput[], outputs: readonly number[]): Binding {
    const session = this.#newSession(outputs);
    try {
      const binding = createBinding(this.#runtime, session, bound, () => {
        this.#dependents.delete(binding);
      });
      this.#dependents.add(binding);
      return binding;
    } catch (error) {
      session.free();
      throw error;
    }
  }

  /** The outputs that a stateful model returns, and its states. */
  #statesOf(carry: Readonly<Record<string, string>>, wanted: unknown): [number[], StatePair[]] {
    this.#checkAlive();
    if (tagOf(carry) !== "Object") {
      const message = `carry must be an object that names an input for some outputs, not ${described(carry)}`;
      throw new FourlaneError("badInput", message);
    }
    const states = Object.entries(carry).map(
      ([output, input]): StatePair => [
        this.#outputPositions([output])[0] as number,
        this.#inputPosition(input),
      ],
    );
    const isShown = (i: number): boolean =>
      wanted !== undefined || states.every(([output]) => output !== i);
    return [this.#outputPositions(wanted).filter(isShown), states];
  }

  stateful(carry: Readonly<Record<string, string>>, options?: RunOptions): StatefulModel {
    const stateful = createStateful(
      this.#runtime,
      this.#newSession(...this.#statesOf(carry, options?.outputs)),
      {
        feed: (feeds, getSession) => this.feed(feeds, (session) => session, getSession),
        run: (feeds, getSession) => this.#run(feeds, getSession),
        input: (name) => {
          const position = this.#inputPosition(name);
          return { position, port: this.#allInputs[position] as Input };
        },
        // Through this, any of its methods keeps the whole alive.
        onDispose: () => this.#forgetStateful(stateful),
      },
    );
    this.#forgetStateful(undefined);
    this.#stateful.add(weakly(stateful));
    return stateful;
  }

  dispose(): void {
    if (this.#address === 0) return;
    for (const each of this.#stateful) each.deref()?.dispose();
    for (const dependent of this.#dependents) dependent.dispose();
    for (const session of this.#sessions.values()) session.free();
    this.#sessions.clear();
    this.#runtime.release(this, "freeModel", this.#address);
    this.#address = 0;
  }

  [disposeKey](): void {
    this.dispose();
  }

  #checkAlive(): void {
    this.#runtime.checkAlive();
    if (this.#address === 0) throw new FourlaneError("disposed", "the model is disposed");
  }

  #checkedNames(record: unknown, what: string): Readonly<Record<string, unknown>> {
    this.#checkAlive();
    if ((record as object)?.constructor !== Object && tagOf(record) !== "Object") {
      this.#refuseInputs(
        `${what} must be an object with an entry for each input, not ${described(record)}`,
      );
    }
    for (const name in record as object) {
      if (!this.#inputNames.has(name)) this.#refuseInputs(`there is no input ${quoted(name)}`);
    }
    return record as Record<string, unknown>;
  }

  #refuseInputs(problem: string): never {
    const names = quotedList(this.inputs.map((input) => input.name));
    throw new FourlaneError("badInput", `${problem}. The model's inputs are ${names}`);
  }

  #inputPosition(name: unknown): number {
    const position = this.#allInputs.findIndex((input) => input.name === name);
    return position >= 0 ? position : this.#refuseInputs(`there is no input ${described(name)}`);
  }

  #outputPositions(wanted: unknown): number[] {
    const names = this.outputs.map((output) => output.name);
    if (wanted === undefined) return names.map((_, i) => i);
    const refuse = (problem: string): never => {
      const message = `${problem}. The model's outputs are ${quotedList(names)}`;
      throw new FourlaneError("badInput", message);
    };
    if (!Array.isArray(wanted) || wanted.length === 0) {
      return refuse("outputs must be an array of one or more names");
    }
    return Array.from(wanted, (name) =>
      names.includes(name) ? names.indexOf(name) : refuse(`there is no output ${described(name)}`),
    );
  }

  #newSession(outputs: readonly number[], states?: readonly StatePair[]): Session {
    // A getter among the caller's arguments may have disposed the model.
    this.#checkAlive();
    return new Session(this.#runtime, this.#address, this.outputs, outputs, states);
  }

  #sessionFor(wanted: unknown): Session {
    const key = wanted === undefined ? "" : this.#outputPositions(wanted).join();
    const known = this.#sessions.get(key);
    if (known?.isFreed === false) return known;
    return keepSession(this.#sessions, key, this.#newSession(this.#outputPositions(wanted)));
  }
}
