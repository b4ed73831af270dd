import assert from "node:assert/strict";
import { test } from "node:test";
import { check, engine } from "./check.mjs";
import { at, drawn, range, sum, tensor } from "./tensors.mjs";

const [steps, batch, inputSize, hiddenSize] = [3, 2, 4, 5];
const functions = {
  relu: (v) => Math.max(v, 0),
  sigmoid: (v) => 1 / (1 + Math.exp(-v)),
  tanh: Math.tanh,
};

/** The states of one sequence after one more step. `own(name, ...position)` reads a parameter. */
function advanced(kind, x, [hidden, cell], own, options) {
  const { layout = kind === "gru" ? "zrn" : "iofg", resetAfter = true } = options;
  const [f, g, h] = (options.activations ?? ["sigmoid", "tanh", "tanh"]).map(
    (name) => functions[name],
  );
  const product = (weight, bias, values) => (gate, j) => {
    const row = layout.indexOf(gate) * hiddenSize + j;
    return sum(values.map((v, k) => v * own(weight, row, k))) + own(bias, row);
  };
  const fromInput = product("weight", "bias", x);
  const fromState = product("recurrentWeight", "recurrentBias", hidden);
  const both = (gate, j) => fromInput(gate, j) + fromState(gate, j);
  if (kind === "lstm") {
    const opening = (gate, j) =>
      f(both(gate, j) + own("peepholeWeight", "iof".indexOf(gate) * hiddenSize + j) * cell[j]);
    const next = cell.map((c, j) => opening("f", j) * c + opening("i", j) * g(both("g", j)));
    return [next.map((c, j) => opening("o", j) * h(c)), next];
  }
  const fromReset = product(
    "recurrentWeight",
    "recurrentBias",
    hidden.map((v, j) => v * f(both("r", j))),
  );
  return [
    hidden.map((v, j) => {
      const recalled = resetAfter ? f(both("r", j)) * fromState("n", j) : fromReset("n", j);
      const update = f(both("z", j));
      return update * v + (1 - update) * g(fromInput("n", j) + recalled);
    }),
  ];
}

/** A cell's tensors broadcast to those of a layer with one step and one direction. */
function recurred(kind, tensors, options, stepCount) {
  const { direction = "forward" } = options;
  const runs = (direction === "both" ? ["forward", "backward"] : [direction]).map((way, d) =>
    range(batch).map((n) => {
      const own = (name, ...position) => (tensors[name] ? at(tensors[name], [d, ...position]) : 0);
      let states = ["initialHiddenState", "initialCellState"].map((name) =>
        range(hiddenSize).map((j) => own(name, n, j)),
      );
      const sequence = [];
      for (const t of way === "forward" ? range(stepCount) : range(stepCount).reverse()) {
        states = advanced(
          kind,
          range(inputSize).map((k) => at(tensors.input, [t, n, k])),
          states,
          own,
          options,
        );
        sequence[t] = states[0];
      }
      return { states, sequence };
    }),
  );
  const shape = [runs.length, batch, hiddenSize];
  const last = runs[0][0].states.map((_, i) =>
    tensor(shape, ([d, n, j]) => runs[d][n].states[i][j]),
  );
  const all = tensor([stepCount, ...shape], ([t, d, n, j]) => runs[d][n].sequence[t][j]);
  return options.returnSequence ? [...last, all] : last;
}

/** Checks a layer or a cell, given the optional tensors that `optional` names. */
function checkRecurrent(method, optional, options, more) {
  const kind = method.replace("Cell", "");
  const isCell = kind !== method;
  const rows = (kind === "gru" ? 3 : 4) * hiddenSize;
  const front = isCell ? [] : [options.direction === "both" ? 2 : 1];
  const shapes = {
    input: [...(isCell ? [] : [steps]), batch, inputSize],
    weight: [...front, rows, inputSize],
    recurrentWeight: [...front, rows, hiddenSize],
    bias: [...front, rows],
    recurrentBias: [...front, rows],
    peepholeWeight: [...front, 3 * hiddenSize],
    initialHiddenState: [...front, batch, hiddenSize],
    initialCellState: [...front, batch, hiddenSize],
  };
  const names = ["input", "weight", "recurrentWeight", ...optional];
  const byName = (values) => Object.fromEntries(names.map((name, i) => [name, values[i]]));
  const build = (g, ...values) => {
    const { input, weight, recurrentWeight, ...rest } = byName(values);
    if (!isCell)
      return g[method](input, weight, recurrentWeight, steps, hiddenSize, { ...rest, ...options });
    const { initialHiddenState, initialCellState, ...parameters } = rest;
    const states = [initialHiddenState, initialCellState].filter(Boolean);
    return g[method](input, weight, recurrentWeight, ...states, hiddenSize, {
      ...parameters,
      ...options,
    });
  };
  const reference = (...inputs) =>
    recurred(kind, byName(inputs), options, isCell ? 1 : steps).map(({ shape, data }) => ({
      shape: shape.slice(isCell ? 1 : 0),
      data,
    }));
  // Drawn weights cancel, so the error is bounded for the states' range, and not for each element.
  check(
    names.map((name) => drawn(shapes[name], -0.6, 0.6)),
    build,
    reference,
    {
      ulps: 1,
      atol: 3e-7,
      gradient: isCell || optional.includes("peepholeWeight"),
      with: { method, optional, ...options },
      ...more,
    },
  );
}

const biases = ["bias", "recurrentBias"];
const states = ["initialHiddenState", "initialCellState"];
const freeBatch = { free: [steps, "n"], shape: [1, "n", hiddenSize] };

test("gruCell", () => {
  checkRecurrent("gruCell", [states[0]], {});
  checkRecurrent("gruCell", [states[0], ...biases], {
    layout: "rzn",
    activations: ["tanh", "relu"],
  });
  checkRecurrent("gruCell", [states[0], ...biases], { resetAfter: false });
});

test("gru", () => {
  checkRecurrent("gru", [], {}, freeBatch);
  checkRecurrent("gru", ["bias"], {
    direction: "backward",
    returnSequence: true,
    resetAfter: false,
  });
  checkRecurrent("gru", ["recurrentBias"], { layout: "rzn" });
  checkRecurrent("gru", [states[0], ...biases], {
    direction: "both",
    returnSequence: true,
    layout: "rzn",
    activations: ["sigmoid", "relu"],
  });
});

test("lstmCell", () => {
  checkRecurrent("lstmCell", states, {});
  checkRecurrent("lstmCell", [...states, "recurrentBias"], {
    activations: ["tanh", "relu", "sigmoid"],
  });
  checkRecurrent("lstmCell", [...states, ...biases, "peepholeWeight"], { layout: "ifgo" });
});

for (const peepholes of [[], ["peepholeWeight"]]) {
  test(`lstm ${peepholes.length > 0 ? "with" : "without"} peepholes`, () => {
    checkRecurrent("lstm", peepholes, {}, freeBatch);
    checkRecurrent("lstm", [...peepholes, "recurrentBias", states[1]], {
      direction: "backward",
      returnSequence: true,
    });
    checkRecurrent("lstm", [...peepholes, ...biases, ...states], {
      direction: "both",
      returnSequence: true,
      layout: "ifgo",
      activations: ["sigmoid", "relu", "tanh"],
    });
  });
}

test("the cells of a long sequence share their weights", () => {
  const g = engine.graph();
  const weight = g.constant({ shape: [1024, 256], data: new Float32Array(1024 * 256) });
  const x = g.input("x", { shape: [1, 256] });
  const before = engine.info.heapBytes;
  let states = [x, x];
  for (let step = 0; step < 40; step++) states = g.lstmCell(x, weight, weight, ...states, 256);
  g.build({ y: states[0] });
  assert.ok(engine.info.heapBytes - before < 20 * 2 ** 20);
});
