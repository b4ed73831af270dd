// A decoder with an adapter and a loss, which learns from sequences of tokens.

import { FourlaneError } from "../../base/errors.ts";
import { quoted } from "../../base/messages.ts";
import type { TensorLike } from "../../base/tensor.ts";
import type { Graph } from "../../graph/graph.ts";
import type { Trainer } from "../../graph/trainer.ts";
import type { Value } from "../../graph/value.ts";
import type { Json } from "../folder.ts";
import { DecoderInputs } from "../inputs.ts";
import { ignoreIndex, type Sequence } from "./sequences.ts";

/** The inputs that the loss adds, under names that no model has. */
const labelsName = "fourlane.labels";
const weightName = "fourlane.tokenWeight";

function refuse(problem: string): never {
  throw new FourlaneError("unsupported", problem);
}

function lossOf(g: Graph): Value {
  const logits = g.value("logits");
  if (g.value("input_ids").shape?.[1] === 1) refuse("it takes only one token in a run");
  if (logits.shape?.[1] === 1 || logits.shape?.length === 2)
    refuse("it has logits for its last position only");
  const wide = logits.type === "float32" ? logits : g.cast(logits, "float32");
  const size = logits.shape?.at(-1);
  const rows =
    typeof size === "number" ? g.reshape(wide, [-1, size]) : g.op("Flatten", [wide], { axis: -1 });
  const labels = g.input(labelsName, { type: "int32", shape: [null] });
  const sum = g.softmaxCrossEntropy(rows, labels, { ignoreIndex, reduction: "sum" });
  return g.mul(sum, g.input(weightName, { shape: [] }));
}

export class Learner {
  readonly #trainer: Trainer;
  readonly #inputs: DecoderInputs;

  /** `config` is the model's. */
  constructor(g: Graph, parameters: Value[], config: Json) {
    const optimizer = { kind: "adamw", weightDecay: 0 } as const;
    this.#trainer = g.trainer({ loss: lossOf(g), parameters, optimizer, maxGradientNorm: 1 });
    const inputs = this.#trainer.inputs.filter(({ name }) => !name.startsWith("fourlane."));
    // The generator has checked that each state has its output, which the loss does not need.
    const outputs = inputs.map((past) => ({
      ...past,
      name: past.name.replace(/^past/, "present"),
    }));
    this.#inputs = new DecoderInputs(inputs, outputs, config);
    for (const { name, firstShape } of this.#inputs.states)
      if (!firstShape) refuse(`neither it nor its config gives the shape of ${quoted(name)}`);
  }

  /** Every token of the answers counts the same. Returns their mean loss. */
  step(sequences: readonly Sequence[], learningRate: number): number {
    const answered = sequences.flatMap(({ labels }) => labels).filter((id) => id !== ignoreIndex);
    // The trainer takes the mean of its batches.
    const weight = sequences.length / answered.length;
    const batches = sequences.map(
      ({ tokens, labels }): Record<string, TensorLike> => ({
        ...this.#inputs.feeds(tokens, 0, tokens.length),
        [labelsName]: labels,
        [weightName]: weight,
      }),
    );
    this.#trainer.learningRate = learningRate;
    return this.#trainer.step(batches);
  }

  saveAdapter(): Uint8Array<ArrayBuffer> {
    return this.#trainer.saveAdapter();
  }
}
