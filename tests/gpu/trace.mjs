// Writes an ONNX file from a function that calls operators.
import { scalar, tensor } from "../peer/tensors.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const isAttributes = (each) => each?.constructor === Object && !ArrayBuffer.isView(each.data);

/**
 * `inputs` has `[type, shape]` by name. `build(op)` returns the names of the outputs, in a record.
 *
 * `op(type, ...operands, attributes?)` adds a node, and returns the name of its result. An operand
 * is a name, null, or a constant: a tensor, a number for a float32 scalar, or an array for int64.
 * Among the attributes, `name` names the node, and `results` asks for a list of so many results.
 */
export function trace(inputs, build, opset = 23) {
  const graph = { opset, inputs, nodes: [], constants: {}, outputs: {} };
  let count = 0;
  const newName = () => `v${count++}`;

  function nameOf(operand) {
    if (typeof operand === "string") return operand;
    if (operand === null || operand === undefined) return "";
    const name = newName();
    if (typeof operand === "number") graph.constants[name] = scalar("float32", operand);
    else graph.constants[name] = Array.isArray(operand) ? tensor("int64", operand) : operand;
    return name;
  }

  function op(type, ...operands) {
    const { name, results, ...attributes } = isAttributes(operands.at(-1)) ? operands.pop() : {};
    const outputs = Array.from({ length: results ?? 1 }, newName);
    graph.nodes.push({ op: type, name, inputs: operands.map(nameOf), outputs, attributes });
    return results ? outputs : outputs[0];
  }

  for (const [name, value] of Object.entries(build(op))) {
    graph.nodes.push({ op: "Identity", inputs: [value], outputs: [name] });
    graph.outputs[name] = ["?"];
  }
  return writeOnnx(graph);
}

/** The values of Cast's `to`. */
export const to = { float32: 1, uint8: 2, int8: 3, int32: 6, int64: 7, bool: 9, float16: 10 };
