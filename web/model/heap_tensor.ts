import { copyOf, type DataArray } from "../base/arrays.ts";
import { elementCount } from "../base/shape.ts";
import type { DataType, ElementType, Tensor } from "../base/tensor.ts";
import type { Address } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";

/** A tensor in the engine's memory. */
export class HeapTensor {
  readonly type: DataType;
  readonly shape: readonly number[];
  readonly address: Address;
  readonly #runtime: Runtime;
  #data: DataArray | undefined;
  /** The memory that `#data` is a view of. */
  #memory: Uint32Array | undefined;

  constructor(runtime: Runtime, type: DataType, shape: readonly number[], address: Address) {
    this.#runtime = runtime;
    this.type = type;
    this.shape = shape;
    this.address = address;
  }

  /** The same view each time, until the memory grows. */
  get data(): DataArray {
    const { words } = this.#runtime;
    if (this.#data === undefined || this.#memory !== words) {
      this.#data = this.#runtime.view(this.type, this.address, elementCount(this.shape));
      this.#memory = words;
    }
    return this.#data;
  }

  /** A copy for the caller. `copy` is given the tensor as a view, and makes its data instead. */
  read(copy?: (view: Tensor) => DataArray): Tensor {
    const { type, shape } = this;
    if ((type as ElementType) === "string") {
      const runtime = this.#runtime;
      const strings = { type, shape: shape.slice(), data: undefined };
      runtime.check(runtime.full.readStrings(this.address, elementCount(shape), strings));
      return strings as unknown as Tensor;
    }
    const { data } = this;
    const tensor = { type, shape: shape.slice(), data };
    tensor.data = copy ? copy(tensor as Tensor) : copyOf(type, data);
    return tensor as Tensor;
  }

  /** Whether the memory has grown since `data` was last read. */
  get isStale(): boolean {
    return this.#memory !== undefined && this.#memory !== this.#runtime.words;
  }
}
