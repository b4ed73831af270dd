// Work for more than the 65,535 workgroups that one dimension of a dispatch may have.
import { noise } from "../../models/inputs.mjs";
import { floats, uniform } from "../../peer/tensors.mjs";
import { agree, node } from "../shader_case.mjs";

const many = 65_537 + 64;
const quick = { forms: ["fed"] };
const slow = { ...quick, isSlow: true };

agree("Softmax of many rows", () => [noise(many, 5)], node("Softmax"), quick);
agree("MatMul of many batches", () => [noise(many, 2, 3), noise(many, 3, 1)], node("MatMul"), slow);
agree(
  "LayerNormalization of many rows",
  () => [noise(many, 130), floats(130)],
  node("LayerNormalization"),
  slow,
);
agree(
  "ReduceSum of many rows",
  () => [noise(many, 130)],
  (op, x) => op("ReduceSum", x, [1]),
  slow,
);
agree(
  "Attention of many heads",
  () => [noise(1, many, 1, 4), noise(1, many, 2, 4), noise(1, many, 2, 3)],
  node("Attention"),
  slow,
);

// An odd count, so that no shader can take four at a time.
agree("Add of 17 million", () => [noise(many, 257), noise(257)], node("Add"), quick);
agree("Transpose of 17 million", () => [noise(many, 257)], node("Transpose"), slow);
agree(
  "Gather of 17 million",
  () => [floats(9, 257), uniform("int32", [many], 0, 9)],
  node("Gather"),
  slow,
);
agree("MatMul of many rows", () => [noise(many * 65, 1), floats(1, 3)], node("MatMul"), slow);
agree(
  "MaxPool of 17 million",
  () => [noise(1, 1, 4101, 4101)],
  node("MaxPool", { kernel_shape: [2, 2] }),
  slow,
);
agree(
  "Conv of 17 million",
  () => [noise(1, 1, 4101, 4101), floats(1, 1, 2, 2)],
  node("Conv"),
  slow,
);
