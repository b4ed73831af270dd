import { compareOutputs } from "../../models/compare.mjs";
import { floats, tensor } from "../../peer/tensors.mjs";
import { agree, node, shown } from "../shader_case.mjs";

const tolerance = { atol: 1e-4 };

for (const [rows, depth, columns] of [
  [1, 1, 1],
  [1, 3, 5],
  [1, 64, 64],
  [1, 257, 65],
  [1, 260, 1028],
  [3, 5, 1],
  [4, 4, 4],
  [5, 1, 63],
  [2, 384, 132],
  [63, 65, 3],
  [64, 64, 64],
  [65, 63, 257],
  [257, 4, 65],
  [132, 260, 68],
  [1, 4099, 1],
  [3, 4100, 4],
  [17, 2051, 9],
]) {
  const operands = [floats(rows, depth), floats(depth, columns)];
  agree(`MatMul of ${rows}x${depth} by ${depth}x${columns}`, operands, node("MatMul"), tolerance);
}

for (const shapes of [
  [[65], [65]],
  [[65], [3, 65, 5]],
  [[3, 5, 64], [64]],
  [
    [3, 5, 63],
    [3, 63, 4],
  ],
  [
    [2, 3, 17, 8],
    [8, 12],
  ],
  [
    [5, 8],
    [2, 3, 8, 12],
  ],
  [
    [2, 1, 3, 5, 4],
    [4, 1, 4, 7],
  ],
  [
    [257, 1, 3],
    [257, 3, 1],
  ],
]) {
  const operands = shapes.map((shape) => floats(...shape));
  agree(`MatMul of ${shown(shapes)}`, operands, node("MatMul"), tolerance);
}

for (const [rows, depth, columns, bias] of [
  [1, 68, 65, [65]],
  [36, 64, 68, [36, 1]],
  [65, 5, 63, [65, 63]],
]) {
  for (const [transA, transB] of [
    [0, 1],
    [1, 0],
    [1, 1],
  ]) {
    const a = transA ? floats(depth, rows) : floats(rows, depth);
    const b = transB ? floats(columns, depth) : floats(depth, columns);
    const attributes = { transA, transB, alpha: { float: 0.5 }, beta: { float: -2 } };
    const title = `Gemm of ${rows}x${depth}x${columns}, transA ${transA}, transB ${transB}`;
    agree(title, [a, b, floats(...bias)], node("Gemm", attributes), tolerance);
  }
}

agree(
  "MatMul of heads that a Transpose parts",
  [floats(2, 9, 3, 8), floats(2, 7, 3, 8)],
  (op, a, b) =>
    op(
      "MatMul",
      op("Transpose", a, { perm: [0, 2, 1, 3] }),
      op("Transpose", b, { perm: [0, 2, 3, 1] }),
    ),
);

agree("MatMul of a matrix by its own transpose", [floats(33, 12)], (op, x) =>
  op("MatMul", x, op("Transpose", x)),
);

const epilogues = {
  "a bias and Relu": (op, y, bias) => op("Relu", op("Add", y, bias)),
  "a bias, a residual and Clip": (op, y, bias, residual) =>
    op("Clip", op("Add", op("Add", y, bias), residual), -0.5, 1.5),
  "a bias and Gelu": (op, y, bias) => op("Gelu", op("Add", y, bias)),
  "a scale and SiLU": (op, y) => {
    const scaled = op("Mul", y, 0.3);
    return op("Mul", scaled, op("Sigmoid", scaled));
  },
  "a residual that dies there": (op, y, _, residual) => op("Add", y, op("Tanh", residual)),
  "a gate": (op, y, _, gate) => op("Mul", op("Sigmoid", y), gate),
};

for (const [name, epilogue] of Object.entries(epilogues)) {
  for (const [rows, depth, columns] of [
    [1, 64, 36],
    [37, 19, 65],
  ]) {
    agree(
      `MatMul of ${rows} rows with ${name}`,
      [floats(rows, depth), floats(depth, columns), floats(columns), floats(rows, columns)],
      (op, a, b, ...rest) => epilogue(op, op("MatMul", a, b), ...rest),
    );
  }
}

// A tile that reads past the end of a row, and multiplies by 0, spreads these to other rows.
for (const rows of [3, 35]) {
  const a = floats(rows, 5);
  a.data.set([Number.NaN, 1, 1, 1, 1, Infinity], 5);
  agree(
    `NaN and infinity stay in their rows of ${rows}, through MatMul and Relu`,
    [a, floats(5, 7)],
    (op, x, w) => op("Relu", op("MatMul", x, w)),
    { everywhere: true },
  );
}

// Weights of 16,384 elements or more stay in 16 bits. These bits are from 0.125 to 1, of both signs.
const halves = (...shape) => {
  const bits = Array.from(
    floats(...shape).data,
    (x) => (x < 0 ? 0xb000 : 0x3000) + Math.abs(x) * 0xc00,
  );
  return tensor("float16", bits, shape);
};
for (const rows of [1, 9]) {
  agree(
    `MatMul of ${rows} rows in float16`,
    [halves(rows, 129), halves(129, 131)],
    node("MatMul"),
    {
      rtol: 1e-3,
      atol: 1e-4,
    },
  );
}

// float16 has 11 bits, and "fast" may round each factor and each partial sum to them.
const fast = {
  precision: "fast",
  compare: (y, wanted) => compareOutputs({ y }, { y: wanted }, 2e-3),
};
for (const [rows, depth, columns] of [
  [1, 260, 68],
  [65, 63, 67],
  [64, 1024, 64],
]) {
  agree(
    `MatMul of ${rows}x${depth}x${columns} at the precision "fast"`,
    [floats(rows, depth), floats(depth, columns), floats(columns)],
    (op, a, b, bias) => op("Relu", op("Add", op("MatMul", a, b), bias)),
    { ...fast, everywhere: true },
  );
}
agree(
  'Conv at the precision "fast"',
  [floats(1, 16, 9, 9), floats(20, 16, 3, 3), floats(20)],
  node("Conv", { pads: [1, 1, 1, 1] }),
  { ...fast, everywhere: true },
);
agree(
  'a sum past the largest float16 stays finite at the precision "fast"',
  [floats(40, 512), floats(512, 40)],
  (op, a, b) => op("MatMul", op("Mul", op("Abs", a), 40), op("Mul", op("Abs", b), 40)),
  { ...fast, compare: (y, wanted) => compareOutputs({ y }, { y: wanted }, 1e-2), everywhere: true },
);
