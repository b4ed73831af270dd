import { maxRank, sameShape } from "./arrays.ts";
import type { Runtime } from "./runtime.ts";
import type { TensorInfo } from "./tensor.ts";
import type { Address } from "./wasm.ts";

/** Where a tensor lies in the engine's memory. */
export interface Placed {
  address: Address;
  shape: number[];
}

/** The engine's memory and plans for computing some of a model's outputs. */
export class Session {
  readonly address: Address;
  readonly outputs: readonly TensorInfo[];
  readonly #runtime: Runtime;
  readonly #staged: (Placed | undefined)[] = [];

  constructor(
    runtime: Runtime,
    model: Address,
    all: readonly TensorInfo[],
    wanted: readonly number[],
  ) {
    this.#runtime = runtime;
    this.outputs = wanted.map((i) => all[i] as TensorInfo);
    runtime.reserveMailbox(wanted.length * (maxRank + 2));
    this.address = runtime.check(runtime.wasm.createSession(model, runtime.post(wanted)));
  }

  /** Gives an input its shape, and returns the place for its elements. */
  stage(input: number, shape: readonly number[]): Address {
    const staged = this.#staged[input];
    if (staged !== undefined && sameShape(staged.shape, shape)) return staged.address;
    const runtime = this.#runtime;
    this.#staged[input] = undefined;
    const address = runtime.check(
      runtime.wasm.stageInput(this.address, input, runtime.post(shape)),
    );
    this.#staged[input] = { address, shape: [...shape] };
    return address;
  }

  leaveOut(input: number): void {
    if (this.#staged[input] === undefined) return;
    this.#staged[input] = undefined;
    this.#runtime.wasm.clearInput(this.address, input);
  }

  run(): void {
    this.#runtime.check(this.#runtime.wasm.run(this.address));
  }

  /** Updates `places` from what the last call has posted, making new shapes only for changes. */
  readOutputs(places: Placed[]): void {
    const { words } = this.#runtime;
    let at = this.#runtime.mailbox;
    for (let i = 0; i < this.outputs.length; i++) {
      const address = words[at++] as number;
      const rank = words[at++] as number;
      let place = places[i];
      let isSame = place?.address === address && place.shape.length === rank;
      for (let axis = 0; isSame && axis < rank; axis++) {
        isSame = place?.shape[axis] === words[at + axis];
      }
      if (!isSame) {
        place = { address, shape: Array.from(words.subarray(at, at + rank)) };
        places[i] = place;
      }
      at += rank;
    }
  }

  free(): void {
    if (!this.#runtime.isDisposed) this.#runtime.wasm.freeSession(this.address);
  }
}
