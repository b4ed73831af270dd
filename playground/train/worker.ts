import { expose } from "comlink";
import { type Engine, type Graph, init, type Trainer, type Value } from "fourlane";
import { classes, gridSize, type Point } from "./points.ts";

export interface Snapshot {
  steps: number;
  loss: number;
  /** The share of the points that are classed rightly. */
  accuracy: number;
  /** For each place of the grid, row by row from the top, the probability of each class. */
  regions: Float32Array;
}

const stepsPerFrame = 4;

const centre = (cell: number): number => (2 * cell + 1) / gridSize - 1;
const grid = Float32Array.from({ length: 2 * gridSize ** 2 }, (_, i) =>
  i % 2 === 0 ? centre((i >> 1) % gridSize) : -centre(Math.floor(i / 2 / gridSize)),
);

interface Network {
  graph: Graph;
  trainer: Trainer;
  probabilities: Value;
}

let seed = 0;

function newNetwork(engine: Engine): Network {
  const g = engine.graph();
  const dense = (name: string, x: Value, inputs: number, outputs: number): Value => {
    const weight = g.parameter(`${name}.weight`, {
      shape: [inputs, outputs],
      init: "lecun",
      seed: ++seed,
    });
    return g.add(
      g.matmul(x, weight),
      g.parameter(`${name}.bias`, { shape: [outputs], init: "zeros" }),
    );
  };
  // SELU wants inputs of a variance near 1.
  const points = g.mul(g.input("points", { shape: ["batch", 2] }), 2);
  const hidden = g.selu(dense("second", g.selu(dense("first", points, 2, 32)), 32, 32));
  const logits = dense("head", hidden, 32, classes);
  const loss = g.softmaxCrossEntropy(
    logits,
    g.input("labels", { type: "int32", shape: ["batch"] }),
  );
  const trainer = g.trainer({ loss, optimizer: { kind: "adam", learningRate: 0.004 } });
  return { graph: g, trainer, probabilities: g.softmax(logits) };
}

const starting = init({ threads: 1 });
let network = starting.then(newNetwork);

const api = {
  async restart(): Promise<void> {
    const old = network;
    network = starting.then(newNetwork);
    const { trainer, graph } = await old;
    trainer.dispose();
    graph.dispose();
  },

  /** Describes the network on these points, after a few steps if it `trains`. */
  async advance(given: Point[], trains: boolean): Promise<Snapshot> {
    const { trainer, probabilities } = await network;
    const [points, labels] = [given.map(({ x, y }) => [x, y]), given.map(({ label }) => label)];
    for (let i = 0; trains && i < stepsPerFrame; i++) trainer.step({ points, labels });
    const at = (places: Float32Array | number[][]): Float32Array =>
      trainer.evaluate({ points: places }, { probabilities }).probabilities?.data as Float32Array;
    const found = at(points);
    const right = labels.filter((label, i) => {
      const row = found.subarray(i * classes, (i + 1) * classes);
      return row[label] === Math.max(...row);
    });
    return {
      steps: trainer.steps,
      loss: trainer.evaluate({ points, labels }).loss?.data[0] as number,
      accuracy: right.length / labels.length,
      regions: at(grid),
    };
  },

  async toOnnx(): Promise<Blob> {
    const { trainer, probabilities } = await network;
    return new Blob([trainer.toOnnx({ probabilities })]);
  },
};

export type TrainApi = typeof api;
expose(api);
