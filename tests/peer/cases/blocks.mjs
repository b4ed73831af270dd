// Weights of 2, 4 or 8 bits, quantized in blocks.
import { agree, combinations } from "../cases.mjs";
import { floats, tensor, uniform } from "../tensors.mjs";

const bytes = (...shape) => uniform("uint8", shape, 0, 256);
const scales = (...shape) => uniform("float32", shape, -0.02, 0.02);

for (const { bits, block_size, rows, zeros } of combinations({
  bits: [2, 4, 8],
  block_size: [16, 32, 128],
  rows: [1, 7],
  zeros: ["none", "quantized", "float"],
})) {
  // onnxruntime has float zero points for 2 and 4 bits only.
  if (bits === 8 && zeros === "float") continue;
  const [K, N] = [90, 13];
  const blocks = Math.ceil(K / block_size);
  const zeroPoints = {
    none: null,
    quantized: bytes(N, Math.ceil((blocks * bits) / 8)),
    float: uniform("float32", [N, blocks], 0, 2 ** bits - 1),
  };
  agree("com.microsoft.MatMulNBits", `${rows} rows, zero points ${zeros}`, {
    inputs: [
      floats(1, rows, K),
      bytes(N, blocks, (block_size * bits) / 8),
      scales(N, blocks),
      zeroPoints[zeros],
      null,
      floats(N),
    ],
    attributes: { K, N, bits, block_size },
  });
}

for (const { bits, hasZeros } of combinations({ bits: [2, 4, 8], hasZeros: [false, true] })) {
  agree("com.microsoft.GatherBlockQuantized", hasZeros ? "with zero points" : "without", {
    inputs: [
      bytes(5, 6 * bits),
      tensor("int64", [4, 0, -2, 1], [2, 2]),
      scales(5, 3),
      hasZeros ? bytes(5, Math.ceil((3 * bits) / 8)) : null,
    ],
    attributes: { bits, block_size: 16 },
  });
}

for (const { rows, ...attributes } of combinations({
  quant_type: [0, 1],
  block_size: [16, 64],
  rows: [1, 7],
})) {
  const [K, N] = [91, 13];
  agree("com.microsoft.MatMulBnb4", `${rows} rows`, {
    inputs: [
      floats(1, rows, K),
      bytes(Math.ceil((K * N) / 2)),
      floats(Math.ceil((K * N) / attributes.block_size)),
    ],
    attributes: { K, N, ...attributes },
  });
}

// With g_idx, onnxruntime misreads 2 bits, and ignores packed zero points.
for (const { hasZeros, isInOrder } of combinations({
  hasZeros: [false, true],
  isInOrder: [false, true],
})) {
  const [K, N, blocks] = [48, 5, 3];
  const inOrder = Array.from({ length: K }, (_, row) => row >> 4);
  const label = `g_idx ${isInOrder ? "in" : "out of"} order, ${hasZeros ? "with" : "no"} zero points`;
  agree("com.microsoft.MatMulNBits", label, {
    inputs: [
      floats(2, 3, K),
      uniform("uint8", [N, blocks, 8], 0, 256),
      floats(N, blocks),
      hasZeros && floats(N, blocks),
      isInOrder ? tensor("int32", inOrder) : uniform("int32", [K], 0, blocks),
      floats(N),
    ],
    attributes: { K, N, bits: 4, block_size: 16 },
  });
}
