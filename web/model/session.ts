import { maxRank, sameShape } from "../base/shape.ts";
import type { DataType, TensorInfo } from "../base/tensor.ts";
import type { Address } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { Place } from "./heap_tensor.ts";

/** The position of an output, and that of the input which it feeds in the next run. */
export type Carry = readonly [output: number, input: number];

/** The engine's memory and plans for computing some of a model's outputs. */
export class Session {
  readonly address: Address;
  readonly outputs: readonly TensorInfo[];
  readonly #runtime: Runtime;
  readonly #carried: ReadonlySet<number>;
  readonly #staged: (Place | undefined)[] = [];
  readonly #results: Place[] = [];

  constructor(
    runtime: Runtime,
    model: Address,
    all: readonly TensorInfo[],
    wanted: readonly number[],
    carried: readonly Carry[] = [],
  ) {
    this.#runtime = runtime;
    this.outputs = wanted.map((i) => all[i] as TensorInfo);
    this.#carried = new Set(carried.map(([, input]) => input));
    runtime.reserveMailbox((wanted.length + 1) * (maxRank + 2) + 2 * carried.length);
    runtime.post([...wanted, ...carried.flat()]);
    this.address = runtime.check(runtime.wasm.createSession(model, wanted.length, carried.length));
    runtime.watch(this, "freeSession", this.address);
  }

  /** Gives an input its shape, and returns the place for its elements. */
  stage(input: number, type: DataType, shape: readonly number[]): Place {
    const staged = this.#staged[input];
    if (staged !== undefined && sameShape(staged.shape, shape)) return staged;
    const runtime = this.#runtime;
    this.#staged[input] = undefined;
    const address = runtime.check(
      runtime.wasm.stageInput(this.address, input, runtime.post(shape)),
    );
    const place = new Place(runtime, type, [...shape], address);
    // A run changes the shape and the place of a carried input.
    if (!this.#carried.has(input)) this.#staged[input] = place;
    return place;
  }

  leaveOut(input: number): void {
    if (this.#staged[input] === undefined) return;
    this.#staged[input] = undefined;
    this.#runtime.wasm.clearInput(this.address, input);
  }

  /** What a carried input holds, until the next call. */
  state(input: number, type: DataType): Place {
    const runtime = this.#runtime;
    runtime.check(runtime.wasm.postState(this.address, input));
    const [address = 0, rank = 0, ...sizes] = runtime.words.subarray(
      runtime.mailbox,
      runtime.mailbox + maxRank + 2,
    );
    return new Place(runtime, type, sizes.slice(0, rank), address);
  }

  forgetStates(): void {
    for (const input of this.#carried) this.#runtime.wasm.clearInput(this.address, input);
  }

  /** Returns the outputs, always in the same array. */
  run(): readonly Place[] {
    this.#runtime.check(this.#runtime.wasm.run(this.address));
    return this.#readOutputs();
  }

  /** Gives the outputs lasting places, and returns those unless it takes a run to know them. */
  pinOutputs(): readonly Place[] | undefined {
    const hasPosted = this.#runtime.check(this.#runtime.wasm.pinOutputs(this.address)) > 1;
    return hasPosted ? this.#readOutputs() : undefined;
  }

  /** Reads what the last call has posted. Only an output that has changed gets a new place. */
  #readOutputs(): readonly Place[] {
    const { words } = this.#runtime;
    let at = this.#runtime.mailbox;
    for (let i = 0; i < this.outputs.length; i++) {
      const address = words[at++] as number;
      const rank = words[at++] as number;
      const place = this.#results[i];
      let isSame = place?.address === address && place.shape.length === rank;
      for (let axis = 0; isSame && axis < rank; axis++)
        isSame = place?.shape[axis] === words[at + axis];
      if (!isSame) {
        const { type } = this.outputs[i] as TensorInfo;
        this.#results[i] = new Place(
          this.#runtime,
          type,
          [...words.subarray(at, at + rank)],
          address,
        );
      }
      at += rank;
    }
    return this.#results;
  }

  free(): void {
    this.#runtime.release(this, "freeSession", this.address);
  }
}
