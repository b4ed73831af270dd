/** An int64 matrix. */
export const integerRows = (...rows) => ({
  type: "int64",
  shape: [rows.length, rows[0].length],
  data: BigInt64Array.from(rows.flat(), BigInt),
});

/** The tensors along the first axis. */
export function unstack({ type, shape: [count, ...shape], data }) {
  const size = data.length / count;
  const part = (i) => data.subarray(i * size, (i + 1) * size);
  return Array.from({ length: count }, (_, i) => ({ type, shape, data: part(i) }));
}

export const argmax = ({ data }) =>
  data.reduce((best, value, i) => (value > data[best] ? i : best), 0);

export function cosine(a, b) {
  const dot = a.reduce((sum, value, i) => sum + value * b[i], 0);
  return dot / Math.hypot(...a) / Math.hypot(...b);
}
