// A small classifier and its loss, built from operators. After `npm run build`: node examples/graph.mjs
import { init } from "fourlane";

const engine = await init();
const g = engine.graph();
const x = g.input("x", { type: "float32", shape: ["batch", 2] });
const labels = g.input("labels", { type: "int32", shape: ["batch"] });
const w = g.constant({ shape: [2, 3], data: [1, -1, 0, -1, 1, 0.5] });
const logits = g.matmul(g.selu(x), w);
const model = g.build({ p: g.softmax(logits), loss: g.softmaxCrossEntropy(logits, labels) });

const { p, loss } = model.run({ x: { shape: [2, 2], data: [2, 0, -1, 1] }, labels: [0, 1] });
console.log("first point:", ...[0, 1, 2].map((i) => Number(p.data[i]).toFixed(3)));
console.log("loss:", Number(loss.data[0]).toFixed(4));
engine.dispose();
