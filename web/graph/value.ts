import { FourlaneError } from "../base/errors.ts";
import { described, quoted, tagOf } from "../base/messages.ts";
import type { DataType, ElementType, TensorInfo } from "../base/tensor.ts";

/**
 * A tensor in a graph: an input, a constant, or the result of an operator. It is freed with the
 * graph.
 */
export class Value {
  readonly type: DataType;
  /**
   * The shape, as far as it is known before a run. A size that is not known appears as its name, or
   * as null. The whole shape is null if the number of axes is unknown.
   */
  readonly shape: TensorInfo["shape"];
  readonly #graph: object;
  readonly #id: number;

  /** @internal */
  constructor(graph: object, id: number, { type, shape }: TensorInfo) {
    this.type = type;
    this.shape = shape && Object.freeze(shape);
    this.#graph = graph;
    this.#id = id;
    Object.freeze(this);
  }

  /** WebNN's name for `type`. Its TypeScript type also has the narrow types and "string". */
  get dataType(): ElementType {
    return this.type;
  }

  /** @internal */
  static idIn(graph: object, value: unknown, subject: string): number {
    const isValue = value instanceof Value;
    if (isValue && value.#graph === graph) return value.#id;
    const found = isValue ? "belongs to another graph" : `is ${described(value)}`;
    throw new FourlaneError("badInput", `${subject} must be a value of this graph, but ${found}`);
  }
}

/** @internal To the engine, no outputs mean those of the graph's file. */
export function namedOutputs(graph: object, outputs: unknown): { names: string[]; ids: number[] } {
  if (outputs === undefined) return { names: [], ids: [] };
  const entries = tagOf(outputs) === "Object" ? Object.entries(outputs as object) : [];
  if (entries.length === 0 || outputs instanceof Value) {
    const message = "expected an object that names each output, such as { y }";
    throw new FourlaneError("badInput", message);
  }
  return {
    names: entries.map(([name]) => name),
    ids: entries.map(([name, value]) => Value.idIn(graph, value, `output ${quoted(name)}`)),
  };
}

/** A value of the graph, or a number. A number becomes a constant of the other operand's type. */
export type Operand = Value | number | bigint;
