// The options of the recurrent methods, and the checks on their arguments.
import { FourlaneError } from "../base/errors.ts";
import { described, shapeText } from "../base/messages.ts";
import { type OperatorOptions, oneOf } from "./options.ts";
import { Value } from "./value.ts";

/** Options for `gru`, `lstm` and their cells. */
export interface GateOptions extends OperatorOptions {
  /** Is added to the product by `weight`, and has one element for each row of that. */
  bias?: Value | undefined;
  /** The same for `recurrentWeight`. */
  recurrentBias?: Value | undefined;
  /**
   * The function of the gates, that of the new values, and for an LSTM also that of the cell state
   * on its way out. By default the first is "sigmoid", and the others are "tanh".
   */
  activations?: readonly ("relu" | "sigmoid" | "tanh")[] | undefined;
}

/** Options for `gruCell` and `gru`. */
export interface GruCellOptions extends GateOptions {
  /** Whether the reset gate acts after the recurrent product, which is the default, or before. */
  resetAfter?: boolean | undefined;
  /** The order of the rows: update gate (z), reset gate (r), new values (n). The default is "zrn". */
  layout?: "zrn" | "rzn" | undefined;
}

/** Options for `lstmCell` and `lstm`. */
export interface LstmCellOptions extends GateOptions {
  /**
   * Weights by which the input, output and forget gates, in that order, see the previous cell
   * state. It has `3 * hiddenSize` elements.
   */
  peepholeWeight?: Value | undefined;
  /**
   * The order of the rows: input gate (i), output gate (o), forget gate (f), new values (g). The
   * default is "iofg".
   */
  layout?: "iofg" | "ifgo" | undefined;
}

/** Options for `gru` and `lstm`. */
export interface RecurrenceOptions {
  /** The default is "forward". With "both" there are 2 directions, and otherwise 1. */
  direction?: "forward" | "backward" | "both" | undefined;
  /** Its shape is `[directions, batch, hiddenSize]`. The default is zeros. */
  initialHiddenState?: Value | undefined;
  /** Also returns the hidden state of every step, as `[steps, directions, batch, hiddenSize]`. */
  returnSequence?: boolean | undefined;
}

type LstmOptions = LstmCellOptions & RecurrenceOptions & { initialCellState?: Value | undefined };
export type Activation = "relu" | "sigmoid" | "tanh";

/** A layer's checked arguments. */
export interface Layer {
  input: Value;
  weight: Value;
  recurrentWeight: Value;
  hiddenSize: number;
  options: GateOptions & Omit<LstmOptions, "layout">;
  /** A letter for each gate, in the order of the rows. */
  layout: string;
  activations: readonly Activation[];
}

/** The first layout of each is ONNX's. */
export const layouts = { GRU: ["zrn", "rzn"], LSTM: ["iofg", "ifgo"] } as const;

export function checkedCount(value: number, name: string): number {
  if (Number.isSafeInteger(value) && value > 0) return value;
  const message = `${name} must be a whole number from 1 up, but is ${described(value)}`;
  throw new FourlaneError("badAttribute", message);
}

/** Checks the arguments of a layer, or of a cell if there are no `steps`. */
export function checkedLayer(
  graph: object,
  kind: "GRU" | "LSTM",
  given: Omit<Layer, "layout" | "activations"> & { options: { layout?: string | undefined } },
  states: Record<string, Value | undefined>,
  steps?: number,
): Layer {
  const { input, weight, recurrentWeight, hiddenSize, options } = given;
  const layout = oneOf(options.layout, "layout", layouts[kind]) ?? layouts[kind][0];
  const defaults = (["sigmoid", "tanh", "tanh"] as const).slice(0, layout.length - 1);
  const { activations = defaults } = options;
  if (!Array.isArray(activations) || activations.length !== defaults.length)
    throw new FourlaneError(
      "badAttribute",
      `activations must be an array of ${defaults.length} names`,
    );
  for (const name of activations) oneOf(name ?? null, "an activation", ["relu", "sigmoid", "tanh"]);

  const check = (name: string, value: Value, expected: (number | string | null)[]): void => {
    Value.idIn(graph, value, name);
    const { type, shape } = value;
    if (type !== input.type)
      throw new FourlaneError("badType", `${name} must be ${input.type}, but is ${type}`);
    const differs = (size: unknown, axis: number): boolean =>
      typeof size === "number" && typeof expected[axis] === "number" && size !== expected[axis];
    if (shape === null || (shape.length === expected.length && !shape.some(differs))) return;
    const message = `${name} must have shape ${shapeText(expected)}, but has ${shapeText(shape)}`;
    throw new FourlaneError("badShape", message);
  };
  const direction = oneOf(options.direction, "direction", ["forward", "backward", "both"]);
  const directions = steps ? [direction === "both" ? 2 : 1] : [];
  const rows = layout.length * checkedCount(hiddenSize, "hiddenSize");
  check("the input", input, [...(steps ? [steps] : []), "batch", "inputSize"]);
  const [batch = null, inputSize = null] = input.shape?.slice(-2) ?? [];
  check("weight", weight, [...directions, rows, inputSize]);
  check("recurrentWeight", recurrentWeight, [...directions, rows, hiddenSize]);
  for (const name of ["bias", "recurrentBias", "peepholeWeight"] as const) {
    const size = name === "peepholeWeight" ? 3 * hiddenSize : rows;
    if (options[name]) check(name, options[name], [...directions, size]);
  }
  for (const [name, state] of Object.entries(states))
    if (state || !steps) check(name, state as Value, [...directions, batch, hiddenSize]);
  return { ...given, layout, activations };
}
