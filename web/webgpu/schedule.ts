// Puts kernels into as few dispatches as it can, since a small kernel costs less than its dispatch.
// Kernels that do not depend on each other share one, each with its own workgroups. So does a small
// kernel that reads an elementwise result, by computing again the elements that it needs.

import type { Memory } from "./buffers.ts";
import { mostParameters } from "./context.ts";
import type { Accessor, Kernel } from "./shaders/kernel.ts";

/** Where an operand is. It has several parts only if it is a constant above the binding limit. */
export interface Place {
  readonly accessor: Accessor;
  readonly parts: readonly Memory[];
  /** Of its first element, in elements. */
  readonly offset: number;
  readonly writes: boolean;
  /** The launch in the same dispatch that writes it, if it is to be computed and not read. */
  producer?: Launch | undefined;
}

/** A kernel with its operands. */
export interface Launch {
  readonly kernel: Kernel;
  /** Equal for kernels of equal source. */
  readonly sourceNumber: number;
  readonly places: readonly Place[];
  /** How many kernels' work one of its elements takes, those that it computes again included. */
  cost: number;
}

export interface Dispatch {
  readonly launches: Launch[];
  /** Each that is bound, with whether it is written. */
  readonly memories: Map<Memory, boolean>;
  parameters: number;
}

export interface Copy {
  readonly from: Memory;
  readonly fromOffset: number;
  readonly to: Memory;
  readonly toOffset: number;
  readonly bytes: number;
}

export type Command = Dispatch | Copy;

/** These keep shaders small, and so quick to compile. */
const mostLaunches = 8;
const mostCost = 8;
/** Above this many reads, computing an operand again takes longer than a dispatch. */
const mostRepeatedReads = 2 ** 20;
/** How many commands a launch may be moved ahead of. */
const lookBack = 3;

/** Its own, an offset for each operand, and the end of its workgroups. */
export const parameterCountOf = (kernel: Kernel, operands: number): number =>
  kernel.parameters.length + operands + 1;

/**
 * Whether two strided writes to one buffer miss each other, as the parts of a Concat do: within
 * every period of some stride, one ends before the other starts.
 */
function areApart(a: Place, b: Place): boolean {
  if (a.accessor.type !== b.accessor.type) return false;
  const extentOf = ({ accessor: { operand } }: Place, period: number): number =>
    operand.shape.reduce((extent, size, axis) => {
      const stride = operand.strides[axis] as number;
      if (size === 1 || stride % period === 0) return extent;
      return stride > 0 ? extent + (size - 1) * stride : Number.POSITIVE_INFINITY;
    }, 1);
  const strides = [a, b].flatMap(({ accessor }) => accessor.operand.strides);
  return [2 ** 32, ...strides].some((period) => {
    const distance = (((b.offset - a.offset) % period) + period) % period;
    return (
      period > 0 && extentOf(a, period) <= distance && distance + extentOf(b, period) <= period
    );
  });
}

/** Whether `reader` lies in what `producer` writes, and can be computed from its inputs. */
function canCompute(producer: Launch, written: Place, reader: Place): boolean {
  const { accessor } = reader;
  const first = reader.offset + accessor.lowest - written.offset;
  const overwritesInput = producer.places.some(
    (each) => each !== written && each.parts[0] === written.parts[0],
  );
  return (
    written.accessor === producer.kernel.mapped &&
    accessor.type === "float32" &&
    first >= 0 &&
    first + accessor.span <= written.accessor.span &&
    !overwritesInput
  );
}

/** The operands that `launch` would have to compute to run beside `dispatch`. Undefined if it cannot. */
function dependencies(launch: Launch, dispatch: Dispatch): Map<Place, Launch> | undefined {
  const computed = new Map<Place, Launch>();
  for (const place of launch.places) {
    for (const memory of place.parts) {
      const isWritten = dispatch.memories.get(memory);
      if (isWritten === undefined || !(isWritten || place.writes)) continue;
      for (const earlier of dispatch.launches) {
        for (const other of earlier.places) {
          if (!other.parts.includes(memory) || !(other.writes || place.writes)) continue;
          if (
            place.writes
              ? !other.writes || !areApart(other, place)
              : !canCompute(earlier, other, place)
          )
            return undefined;
          if (!place.writes) computed.set(place, earlier);
        }
      }
    }
  }
  return computed;
}

function dependsOnCopy({ places }: Launch, { from, to }: Copy): boolean {
  return places.some(({ parts, writes }) => parts.includes(to) || (writes && parts.includes(from)));
}

export class Schedule {
  readonly commands: Command[] = [];
  readonly #mostBindings: number;

  constructor(mostBindings: number) {
    this.#mostBindings = mostBindings;
  }

  /** Adds it to the earliest dispatch that it can join, or else to a new one. */
  add(launch: Launch): void {
    const { commands } = this;
    let chosen: [Dispatch, Map<Place, Launch>] | undefined;
    for (let i = commands.length - 1; i >= Math.max(0, commands.length - lookBack); i--) {
      const command = commands[i] as Command;
      if (!("launches" in command)) {
        if (dependsOnCopy(launch, command)) break;
        continue;
      }
      const computed = dependencies(launch, command);
      if (computed && this.#fits(launch, command, computed)) chosen = [command, computed];
      if (computed?.size !== 0) break;
    }
    const [dispatch, computed] = chosen ?? [
      { launches: [], memories: new Map(), parameters: 0 } as Dispatch,
    ];
    if (!chosen) commands.push(dispatch);
    for (const [place, producer] of computed ?? []) {
      place.producer = producer;
      launch.cost += producer.cost;
    }
    dispatch.launches.push(launch);
    dispatch.parameters += parameterCountOf(launch.kernel, launch.places.length);
    for (const { parts, writes } of launch.places)
      for (const memory of parts)
        dispatch.memories.set(memory, writes || dispatch.memories.get(memory) === true);
  }

  #fits({ kernel, places }: Launch, dispatch: Dispatch, computed: Map<Place, Launch>): boolean {
    let cost = 1;
    for (const producer of computed.values()) cost += producer.cost;
    let bindings = dispatch.memories.size;
    for (const { parts } of places)
      for (const memory of parts) if (!dispatch.memories.has(memory)) bindings++;
    return (
      dispatch.launches.length < mostLaunches &&
      bindings <= this.#mostBindings &&
      dispatch.parameters + parameterCountOf(kernel, places.length) <= mostParameters &&
      (cost === 1 || (cost <= mostCost && kernel.reads * (cost - 1) <= mostRepeatedReads))
    );
  }
}
