// Measures the heap while a language model trains with adapters. It runs in a page too.
import { init } from "fourlane";

/** Adapters of rank 8, and the loss of each next token. */
export function adaptedModel(engine, bytes) {
  const g = engine.graph(bytes);
  const parameters = g.lora({ rank: 8 });
  const logits = g.value("logits");
  const labels = g.input("labels", { type: "int32", shape: ["n"] });
  const rows = g.reshape(g.cast(logits, "float32"), [-1, logits.shape.at(-1)]);
  return { g, parameters, logits, loss: g.softmaxCrossEntropy(rows, labels) };
}

/** One sequence of `length` tokens, with empty caches. */
export function tokenFeeds(inputs, length) {
  const list = (make) => Array.from({ length }, (_, i) => make(i));
  const makers = {
    input_ids: () => ({ shape: [1, length], data: list((i) => (7 * i) % 250) }),
    labels: () => list((i) => (7 * i + 7) % 250),
    attention_mask: () => ({ shape: [1, length], data: list(() => 1) }),
    position_ids: () => ({ shape: [1, length], data: list((i) => i) }),
  };
  const emptyCache = ([, heads, , depth]) => ({ shape: [1, heads, 0, depth], data: [] });
  return Object.fromEntries(
    inputs.map(({ name, shape }) => [name, makers[name]?.() ?? emptyCache(shape)]),
  );
}

/**
 * Takes a step for each of `lengths`. Returns the heap after each, and the heap once the last has
 * also gone through `evaluate`, `build` and one more step. `source` is a model's bytes or its URL.
 */
export async function heapOfTraining(source, lengths, options) {
  const bytes = typeof source === "string" ? await (await fetch(source)).arrayBuffer() : source;
  const engine = await init(options);
  try {
    const { g, parameters, logits, loss } = adaptedModel(engine, bytes);
    const trainer = g.trainer({ loss, parameters, optimizer: { kind: "adamw" } });
    const afterSteps = lengths.map((length) => {
      trainer.step(tokenFeeds(trainer.inputs, length));
      return engine.info.heapBytes;
    });
    const feeds = tokenFeeds(trainer.inputs, lengths.at(-1));
    trainer.evaluate(feeds, { logits });
    const model = trainer.build({ logits });
    model.run(tokenFeeds(model.inputs, lengths.at(-1)));
    trainer.step(feeds);
    return { fileBytes: bytes.byteLength, afterSteps, afterAll: engine.info.heapBytes };
  } finally {
    engine.dispose();
  }
}
