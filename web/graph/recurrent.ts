// GRU and LSTM. A whole sequence is one ONNX operator, and a single step is plain arithmetic.
import type { AttributeValue } from "./attributes.ts";
import { NormalizationMethods } from "./normalization.ts";
import { flag, known } from "./options.ts";
import {
  type Activation,
  checkedCount,
  checkedLayer,
  type GateOptions,
  type GruCellOptions,
  type Layer,
  type LstmCellOptions,
  layouts,
  type RecurrenceOptions,
} from "./recurrent_options.ts";
import type { Value } from "./value.ts";

const onnxActivations = { relu: "Relu", sigmoid: "Sigmoid", tanh: "Tanh" };
const onnxDirections = { forward: "forward", backward: "reverse", both: "bidirectional" };

const gruOptions = "bias recurrentBias activations layout resetAfter";
const lstmOptions = "bias recurrentBias activations layout peepholeWeight";
const recurrenceOptions = "direction initialHiddenState returnSequence";

export class RecurrentMethods extends NormalizationMethods {
  /** Cells that share a weight share its transpose, or else the model would have a copy for each. */
  readonly #transposed = new Map<Value, Value>();

  /**
   * One step of a gated recurrent unit, which gives the next hidden state. The input is
   * `[batch, inputSize]`, and the state `[batch, hiddenSize]`. The weights are
   * `[3 * hiddenSize, inputSize]` and `[3 * hiddenSize, hiddenSize]`.
   */
  gruCell(
    input: Value,
    weight: Value,
    recurrentWeight: Value,
    hiddenState: Value,
    hiddenSize: number,
    options?: GruCellOptions,
  ): Value {
    const given = known(options, gruOptions);
    const layer = checkedLayer(
      this,
      "GRU",
      { input, weight, recurrentWeight, hiddenSize, options: given },
      { hiddenState },
    );
    const [gate, squash] = layer.activations as [Activation, Activation];
    const fromInput = this.#products(layer, input, weight, given.bias);
    const productsOf = (state: Value): ((gate: string) => Value) =>
      this.#products(layer, state, recurrentWeight, given.recurrentBias);
    const fromState = productsOf(hiddenState);
    const opening = (name: string): Value => this[gate](this.add(fromInput(name), fromState(name)));
    const [update, reset] = [opening("z"), opening("r")];
    const recalled = flag(given.resetAfter ?? true, "resetAfter")
      ? this.mul(reset, fromState("n"))
      : productsOf(this.mul(reset, hiddenState))("n");
    const fresh = this[squash](this.add(fromInput("n"), recalled));
    return this.add(this.mul(update, hiddenState), this.mul(this.sub(1, update), fresh));
  }

  /**
   * Runs `gruCell` over an input of `[steps, batch, inputSize]`. The weights and the biases have
   * one more axis in front, for the directions. Returns the last hidden state, as
   * `[directions, batch, hiddenSize]`, and then the sequence if you ask for it.
   */
  gru(
    input: Value,
    weight: Value,
    recurrentWeight: Value,
    steps: number,
    hiddenSize: number,
    options?: GruCellOptions & RecurrenceOptions,
  ): Value[] {
    const given = known(options, `${gruOptions} ${recurrenceOptions}`);
    const { initialHiddenState, resetAfter = true } = given;
    const layer = checkedLayer(
      this,
      "GRU",
      { input, weight, recurrentWeight, hiddenSize, options: given },
      { initialHiddenState },
      checkedCount(steps, "steps"),
    );
    return this.#withOperator("GRU", layer, [initialHiddenState], {
      linear_before_reset: flag(resetAfter, "resetAfter"),
    });
  }

  /**
   * One step of a long short-term memory, which gives the next hidden state and cell state. The
   * input is `[batch, inputSize]`, and the states `[batch, hiddenSize]`. The weights are
   * `[4 * hiddenSize, inputSize]` and `[4 * hiddenSize, hiddenSize]`.
   */
  lstmCell(
    input: Value,
    weight: Value,
    recurrentWeight: Value,
    hiddenState: Value,
    cellState: Value,
    hiddenSize: number,
    options?: LstmCellOptions,
  ): [Value, Value] {
    const given = known(options, lstmOptions);
    const layer = checkedLayer(
      this,
      "LSTM",
      { input, weight, recurrentWeight, hiddenSize, options: given },
      { hiddenState, cellState },
    );
    const [gate, squash, filter] = layer.activations as [Activation, Activation, Activation];
    const fromInput = this.#products(layer, input, weight, this.#bothBiases(given));
    const fromState = this.#products(layer, hiddenState, recurrentWeight);
    const sum = (name: string): Value => this.add(fromInput(name), fromState(name));
    const peepholes = given.peepholeWeight && this.split(given.peepholeWeight, 3);
    const opening = (name: string): Value => {
      const peephole = peepholes?.["iof".indexOf(name)];
      return this[gate](peephole ? this.add(sum(name), this.mul(peephole, cellState)) : sum(name));
    };
    const cell = this.add(
      this.mul(opening("f"), cellState),
      this.mul(opening("i"), this[squash](sum("g"))),
    );
    return [this.mul(opening("o"), this[filter](cell)), cell];
  }

  /**
   * Runs `lstmCell` over an input of `[steps, batch, inputSize]`. The weights and the biases have
   * one more axis in front, for the directions. Returns the last hidden state and cell state, as
   * `[directions, batch, hiddenSize]`, and then the sequence if you ask for it.
   */
  lstm(
    input: Value,
    weight: Value,
    recurrentWeight: Value,
    steps: number,
    hiddenSize: number,
    options?: LstmCellOptions & RecurrenceOptions & { initialCellState?: Value | undefined },
  ): Value[] {
    const given = known(options, `${lstmOptions} ${recurrenceOptions} initialCellState`);
    const { initialHiddenState, initialCellState } = given;
    const layer = checkedLayer(
      this,
      "LSTM",
      { input, weight, recurrentWeight, hiddenSize, options: given },
      { initialHiddenState, initialCellState },
      checkedCount(steps, "steps"),
    );
    // In ONNX's operator the output gate peeps at the new cell state, and in WebNN's at the old.
    return given.peepholeWeight
      ? this.#unrolled(layer, steps, given.layout)
      : this.#withOperator("LSTM", layer, [initialHiddenState, initialCellState]);
  }

  /** Multiplies x by all the rows at once. The result gives the part of one gate, by its letter. */
  #products(
    { layout, options }: Layer,
    x: Value,
    weight: Value,
    bias?: Value,
  ): (gate: string) => Value {
    const columns = this.#transposed.get(weight) ?? this.transpose(weight, { permutation: [1, 0] });
    this.#transposed.set(weight, columns);
    const unbiased = this.node("MatMul", [x, columns], options);
    const product = bias ? this.add(unbiased, bias) : unbiased;
    const parts = this.split(product, layout.length, { axis: 1 });
    return (gate) => parts[layout.indexOf(gate)] as Value;
  }

  #withOperator(
    kind: "GRU" | "LSTM",
    { input, weight, recurrentWeight, hiddenSize, options, layout, activations }: Layer,
    states: (Value | undefined)[],
    more?: Record<string, AttributeValue>,
  ): Value[] {
    const { direction = "forward", returnSequence, label } = options;
    const [bias, recurrentBias] =
      kind === "LSTM" ? [this.#bothBiases(options)] : [options.bias, options.recurrentBias];
    const inOrder = (rows: Value): Value => {
      if (layout === layouts[kind][0]) return rows;
      const parts = this.split(rows, layout.length, { axis: 1 });
      return this.concat(
        Array.from(layouts[kind][0], (gate) => parts[layout.indexOf(gate)] as Value),
        1,
      );
    };
    const anyBias = bias ?? recurrentBias;
    const biases =
      anyBias &&
      this.concat(
        [bias, recurrentBias].map((half) =>
          half ? inOrder(half) : this.#zeros(anyBias, this.op("Shape", [anyBias])),
        ),
        1,
      );
    const names = activations.map((name) => onnxActivations[name]);
    const [sequence, ...last] = this.op(
      kind,
      [input, inOrder(weight), inOrder(recurrentWeight), biases, null, ...states],
      {
        hidden_size: hiddenSize,
        direction: onnxDirections[direction],
        activations: direction === "both" ? [...names, ...names] : names,
        ...more,
      },
      { outputs: 1 + states.length, label },
    );
    return flag(returnSequence, "returnSequence") ? [...last, sequence as Value] : last;
  }

  /** An LSTM as one cell for each step. */
  #unrolled(
    { input, weight, recurrentWeight, hiddenSize, options, activations }: Layer,
    steps: number,
    layout: LstmCellOptions["layout"],
  ): Value[] {
    const slice = (x: Value, i: number): Value => this.gather(x, this.constant("int64", i));
    const stacked = (parts: Value[], axis: number): Value =>
      this.concat(
        parts.map((part) => this.op("Unsqueeze", [part, this.list([axis])])),
        axis,
      );
    const zeros = this.#zeros(
      input,
      this.concat([this.sizeOf(input, 1), this.list([hiddenSize])], 0),
    );
    const inputs = this.split(input, new Array<number>(steps).fill(1)).map((step) =>
      slice(step, 0),
    );
    const { direction, label } = options;
    const runs = (direction === "both" ? [false, true] : [direction === "backward"]).map(
      (isBackward, i) => {
        const own = (x: Value | undefined): Value | undefined => x && slice(x, i);
        const weights = [slice(weight, i), slice(recurrentWeight, i)] as const;
        const [bias, recurrentBias, peepholeWeight] = [
          options.bias,
          options.recurrentBias,
          options.peepholeWeight,
        ].map(own);
        const cellOptions = { bias, recurrentBias, peepholeWeight, layout, activations, label };
        let hidden = own(options.initialHiddenState) ?? zeros;
        let cell = own(options.initialCellState) ?? zeros;
        const sequence: Value[] = [];
        for (let step = 0; step < steps; step++) {
          const time = isBackward ? steps - 1 - step : step;
          [hidden, cell] = this.lstmCell(
            inputs[time] as Value,
            ...weights,
            hidden,
            cell,
            hiddenSize,
            cellOptions,
          );
          sequence[time] = hidden;
        }
        return { hidden, cell, sequence };
      },
    );
    const last = [
      stacked(
        runs.map((run) => run.hidden),
        0,
      ),
      stacked(
        runs.map((run) => run.cell),
        0,
      ),
    ];
    if (!flag(options.returnSequence, "returnSequence")) return last;
    return [
      ...last,
      stacked(
        runs.map((run) => stacked(run.sequence, 0)),
        1,
      ),
    ];
  }

  /** An LSTM adds both biases to the input's product, so that the state's is rounded less often. */
  #bothBiases({ bias, recurrentBias }: GateOptions): Value | undefined {
    return bias && recurrentBias ? this.add(bias, recurrentBias) : (bias ?? recurrentBias);
  }

  #zeros(like: Value, shape: Value): Value {
    return this.op("Expand", [this.scalar(0, like.type), shape]);
  }
}
