// Copies, Gather and Resize.
import { floats, tensor, uniform } from "../../peer/tensors.mjs";
import { agree, node, sameBits, shown } from "../shader_case.mjs";

/** Any bits, with subnormals and NaN's payloads among the floats. */
function bits(type, ...shape) {
  if (type === "uint8") return uniform(type, shape, 0, 256);
  if (type === "int16") return uniform(type, shape, -32768, 32768);
  const words = uniform("int32", shape, -(2 ** 31), 2 ** 31).data;
  words.set([1, 0x7fa00001, -(2 ** 31)].slice(0, words.length));
  return { type, shape, data: new Float32Array(words.buffer) };
}

const exact = { compare: sameBits };

for (const type of ["uint8", "int16", "float32"]) {
  const moves = (title, shapes, build) =>
    agree(
      `${title} in ${type}`,
      shapes.map((shape) => bits(type, ...shape)),
      build,
      exact,
    );

  moves("Transpose of 63x65", [[63, 65]], node("Transpose"));
  moves("Transpose that keeps rows", [[3, 5, 4]], node("Transpose", { perm: [1, 0, 2] }));
  moves(
    "Transpose of six axes",
    [[2, 3, 2, 3, 2, 5]],
    node("Transpose", { perm: [4, 0, 5, 2, 1, 3] }),
  );
  moves("Slice with steps", [[5, 65]], (op, x) => op("Slice", x, [1, 2], [5, 64], [0, 1], [2, 3]));
  moves("Slice backwards", [[5, 7]], (op, x) =>
    op("Slice", x, [-1, -2], [-9, 0], [0, 1], [-1, -1]),
  );
  moves("Expand", [[3, 1, 5]], (op, x) => op("Expand", x, [2, 3, 3, 5]));
  moves("Tile", [[3, 5]], (op, x) => op("Tile", x, [2, 3]));
  moves("Split", [[3, 9]], (op, x) => op("Split", x, [3, 1, 5], { axis: 1, results: 3 }));
  moves("DepthToSpace", [[1, 12, 3, 5]], node("DepthToSpace", { blocksize: 2 }));
  // The parts share words of the result, which a shader must not write whole.
  const widths = (...sizes) => sizes.map((size) => [5, size]);
  moves("Concat of narrow columns", widths(1, 3, 2, 5), node("Concat", { axis: 1 }));
  moves("Concat of whole vectors", widths(4, 64), node("Concat", { axis: 1 }));
  moves("Concat of lists", [[3], [1], [65]], node("Concat", { axis: 0 }));
  moves("Concat of twelve", widths(...Array(12).fill(3)), node("Concat", { axis: 1 }));
  for (const mode of ["constant", "edge", "reflect", "wrap"])
    moves(`Pad by ${mode}`, [[2, 5, 7]], (op, x) => op("Pad", x, [0, 1, 3, 0, 2, 1], { mode }));
  moves("Pad with a value, and a cut", [[5, 7], []], (op, x, value) =>
    op("Pad", x, [-1, 3, 2, -2], value),
  );

  for (const [shape, axis, indices] of [
    [[257, 64], 0, [2, 5]],
    [[7, 3], 0, [65]],
    [[3, 65, 5], 1, [4]],
    [[5, 63], 1, [3, 3]],
  ]) {
    const indexType = axis === 0 ? "int64" : "int32";
    const positions = uniform(indexType, indices, -shape[axis], shape[axis]);
    const title = `Gather from [${shape}] along ${axis} in ${type}`;
    agree(title, [bits(type, ...shape), positions], node("Gather", { axis }), exact);
  }
}

agree(
  "Concat with an empty part",
  [floats(3, 2), floats(3, 0)],
  node("Concat", { axis: 1 }),
  exact,
);

agree(
  "Gather from a constant table, as an embedding does",
  [uniform("int64", [2, 9], 0, 300)],
  (op, ids) => op("Gather", floats(300, 65), ids),
  exact,
);
agree(
  "Gather from a constant table of float16",
  [uniform("int64", [2, 9], 0, 300)],
  (op, ids) => op("Gather", uniform("float16", [300, 65], 0x2000, 0x4000), ids),
  exact,
);
agree(
  "GatherElements",
  [floats(5, 63), uniform("int64", [5, 4], -63, 63)],
  node("GatherElements", { axis: 1 }),
  exact,
);
agree("GatherND", [floats(5, 5, 3), uniform("int64", [7, 2], -5, 5)], node("GatherND"), exact);

for (const [shape, scales, attributes] of [
  [[1, 4, 5, 7], [2, 2], { mode: "nearest" }],
  [[2, 3, 9, 65], [0.6, 0.3], { mode: "nearest", nearest_mode: "ceil" }],
  [[1, 4, 5, 7], [2, 2], { mode: "linear" }],
  [[1, 3, 1, 63], [3, 1.7], { mode: "linear", coordinate_transformation_mode: "align_corners" }],
  [[1, 1, 65, 64], [0.2, 0.3], { mode: "linear", antialias: 1 }],
  [[2, 5, 6, 5], [1.5, 2.6], { mode: "cubic", exclude_outside: 1 }],
]) {
  const resize = (op, x) => op("Resize", x, null, tensor("float32", [1, 1, ...scales]), attributes);
  const title = `Resize of [${shape}] by [${scales}] ${shown(attributes)}`;
  agree(title, [floats(...shape)], resize);
  agree(`${title}, after a Conv`, [floats(...shape), floats(4, shape[1], 1, 1)], (op, x, w) =>
    resize(op, op("Conv", x, w)),
  );
}
