// The kernels of one descriptor. Equal descriptors share them, so that the layers of a model, and
// its plans for one token after another, write their WGSL once.

import { type Context, mostParameters } from "./context.ts";
import type { OwnMemory } from "./descriptors.ts";
import { type Location, Slot, uploadedBytes } from "./engine_buffers.ts";
import type { Queue } from "./queue.ts";
import { parameterCountOf } from "./schedule.ts";
import { type Abilities, type Accessor, Declined, type Kernel } from "./shaders/kernel.ts";
import { kernelsFor } from "./shaders/primitives.ts";

export function abilitiesOf({ device, gpu }: Context, isFast: boolean): Abilities {
  const { features, adapterInfo } = device;
  const language = (gpu ?? globalThis.navigator?.gpu)?.wgslLanguageFeatures;
  return {
    subgroupSize: features.has("subgroups") ? (adapterInfo?.subgroupMinSize ?? 4) : 1,
    hasPackedDot: language?.has("packed_4x8_integer_dot_product") === true,
    multipliesInHalf: isFast && features.has("shader-f16"),
  };
}

function checkLimits(kernel: Kernel, accessors: Accessor[], context: Context): void {
  let bindings = 0;
  for (const accessor of accessors)
    bindings += accessor.operand.isConstant
      ? Math.ceil(uploadedBytes(accessor) / context.largestBinding)
      : 1;
  if (
    bindings > context.mostBindings ||
    parameterCountOf(kernel, accessors.length) > mostParameters
  )
    throw new Declined("cannot bind this many operands, or this large ones");
}

export class Prepared {
  /** How many of the engine's kernels stand for it. */
  holders = 0;
  readonly words: Uint32Array;
  readonly #kernels: { kernel: Kernel; accessors: Accessor[]; sourceNumber: number }[];
  readonly #own = new Map<OwnMemory, { slot: Slot; filledFor?: Queue }>();

  /** Throws `Declined`. */
  constructor(words: Uint32Array, context: Context, abilities: Abilities) {
    this.words = words.slice();
    this.#kernels = kernelsFor(words, abilities).map((kernel) => {
      const { accessors, parameters, source } = kernel;
      checkLimits(kernel, accessors, context);
      const signature = accessors.map(({ name, type, forms }) => [name, type, ...forms]);
      return {
        kernel,
        accessors,
        sourceNumber: context.numberOf([parameters.length, signature, source].join()),
      };
    });
  }

  /** `locate` finds an operand by its position among the bindings. */
  launch(queue: Queue, locate: (accessor: Accessor, binding: number) => Location): void {
    for (const { kernel, accessors, sourceNumber } of this.#kernels) {
      const places = accessors.map((accessor) => {
        const { source } = accessor.operand;
        const { parts, offset } =
          typeof source === "number"
            ? locate(accessor, source)
            : this.#locateOwn(queue, accessor, source);
        return { accessor, parts, offset, writes: accessor.writes, producer: undefined };
      });
      queue.launch({ kernel, sourceNumber, places, cost: 1 });
    }
  }

  #locateOwn(queue: Queue, accessor: Accessor, memory: OwnMemory): Location {
    const own = this.#own.get(memory) ?? { slot: new Slot(memory.bytes) };
    this.#own.set(memory, own);
    if (memory.contents && own.filledFor !== queue)
      queue.write(own.slot.memory(queue), new Uint8Array(memory.contents.buffer));
    own.filledFor = queue;
    return own.slot.locate(queue, accessor, 0);
  }

  release(): void {
    for (const { slot } of this.#own.values()) slot.release();
  }
}

function hashOf(words: Uint32Array): number {
  let hash = 0;
  for (let i = 0; i < words.length; i++)
    hash = Math.imul(hash ^ (words[i] as number), 0x01000193) + 1;
  return hash;
}

function areEqual(a: Uint32Array, b: Uint32Array): boolean {
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return a.length === b.length;
}

/** Those that some plan holds. Decoding looks up hundreds for each token, and so not by a string. */
export class PreparedKernels {
  readonly #byHash = new Map<number, Prepared[]>();

  /** Throws `Declined`. */
  hold(words: Uint32Array, context: Context, abilities: Abilities): Prepared {
    const hash = hashOf(words);
    const alike = this.#byHash.get(hash) ?? [];
    let prepared = alike.find((each) => areEqual(each.words, words));
    if (prepared === undefined) {
      prepared = new Prepared(words, context, abilities);
      this.#byHash.set(hash, [...alike, prepared]);
    }
    prepared.holders++;
    return prepared;
  }

  letGo(prepared: Prepared): void {
    if (--prepared.holders > 0) return;
    prepared.release();
    const hash = hashOf(prepared.words);
    const others = this.#byHash.get(hash)?.filter((each) => each !== prepared) ?? [];
    if (others.length > 0) this.#byHash.set(hash, others);
    else this.#byHash.delete(hash);
  }
}
