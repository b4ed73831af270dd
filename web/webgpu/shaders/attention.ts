// Attention without the matrix of scores. Each query passes its keys once, and rescales its sums
// whenever it meets a larger score. With few queries, as in decoding, a team shares the keys.

import type { Descriptor } from "../descriptors.ts";
import { broadcastStrides, hasAlignedRows, offsetOf, rowReader } from "./indexing.ts";
import { Declined, type Kernel, repeat } from "./kernel.ts";
import { teamJoin, teamSize, teamSums } from "./teams.ts";

/**
 * As many elements of a query, and of its result, as registers hold. A deeper query is read again
 * for each key, and a deeper result is computed in slices.
 */
const heldDepth = 64;

/** Declares the range of keys that the query sees, from `first_key` up to `end_key`. */
function visibleKeys(k: Kernel, d: Descriptor<"attention">): string {
  const count = d.keyCounts ? k.use(d.keyCounts).at("batch") : k.signed(d.keys.shape[2] as number);
  if (!d.isCausal) return `let first_key = 0u; let end_key = u32(${count});`;
  const past = d.followsKeyCounts ? `${count} - i32(queries)` : k.signed(d.past);
  return `let reach = u32(max(i32(query) + ${past} + 1, 0));
    let first_key = reach - min(reach, ${k.size(d.window)});
    let end_key = min(reach, u32(${count}));`;
}

export function attention(k: Kernel, d: Descriptor<"attention">): void {
  if (d.scores) throw new Declined("does not keep the scores of attention");
  const [batches = 1, heads = 1, queries = 1, depth = 1] = d.queries.shape;
  const [, keyHeads = 1, keys = 1, valueDepth = 1] = d.values.shape;
  const rowShape = [batches, heads, queries];
  const rows = batches * heads * queries;
  // The team of a single query does not depend on the keys, so decoding keeps its shader.
  const slices = Math.ceil(valueDepth / heldDepth);
  const team = teamSize(rows * slices, queries === 1 ? Number.POSITIVE_INFINITY : keys, 16);
  const heldVectors = depth <= heldDepth ? Math.ceil(depth / 4) : 0;
  const valueVectors = Math.ceil(valueDepth / slices / 4);
  const readQuery = rowReader(k, k.use(d.queries));
  const readKey = rowReader(k, k.use(d.keys));
  const readValue = rowReader(k, k.use(d.values));
  const multiply =
    heldVectors > 0
      ? repeat(heldVectors, (v) => `products += query${v} * ${readKey("key_start", `${4 * v}u`)};`)
      : `for (var at = 0u; at < ${k.size(depth)}; at += 4u) {
          products += ${readQuery("query_start", "at")} * ${readKey("key_start", "at")};
        }`;
  const headOf = ({ strides: [batch = 0, head = 0] }: typeof d.keys): string =>
    `batch * ${k.size(batch)} + head / ${k.size(heads / keyHeads)} * ${k.size(head)}`;

  let adjust = "";
  let biasStart = "0u";
  if (d.cap > 0)
    adjust += `let cap = ${k.real(d.cap)}; score = cap * hyperbolic_tangent(score / cap);`;
  if (d.bias) {
    const [batch = 0, head = 0, query = 0, key = 0] = broadcastStrides(d.bias, [...rowShape, keys]);
    biasStart = `batch * ${k.size(batch)} + head * ${k.size(head)} + query * ${k.size(query)}`;
    adjust += `score += ${k.use(d.bias).at(`bias_start + key * ${k.size(key)}`)};`;
  }

  const largest = teamJoin(k, team, "max");
  const total = teamJoin(k, team, "sum");
  const shares = Array.from({ length: valueVectors }, (_, v) => `sum${v} * share`);
  const sink = d.sinks && k.use(d.sinks).at("head");
  const isEmpty = { zero: "all == 0", notANumber: "false", zeroForNan: "(all == 0) | is_nan(all)" };
  const y = k.use(d.y);
  const store = hasAlignedRows(d.y)
    ? y.set4("y_start + column", "result")
    : `for (var j = 0u; j < min(4u, value_depth - column); j++) {
        ${y.set("y_start + (column + j) * y_stride", "result[j]")}
      }`;

  k.main(
    rows * slices * team,
    // Far more than it reads, so that no operand is computed again for each key.
    Number.POSITIVE_INFINITY,
    `${k.sizes({ rows, heads, queries, value_depth: valueDepth, y_stride: d.y.strides[3] as number })}
    let row = min(invocation / ${team * slices}u, rows - 1u);
    let first_column = invocation / ${team}u % ${slices}u * ${4 * valueVectors}u;
    let query = row % queries;
    let head = row / queries % heads;
    let batch = row / queries / heads;
    ${visibleKeys(k, d)}
    let query_start = ${offsetOf(k, "row", rowShape, d.queries.strides)};
    let keys_start = ${headOf(d.keys)};
    let values_start = ${headOf(d.values)};
    let bias_start = ${biasStart};
    ${repeat(heldVectors, (v) => `let query${v} = ${readQuery("query_start", `${4 * v}u`)};`)}
    ${repeat(valueVectors, (v) => `var sum${v} = vec4f();`)}
    // The lowest finite float, so that a score of -infinity gets a weight of 0.
    var peak = -0x1.fffffep+127f;
    var weights = 0.0;
    for (var key = first_key + invocation % ${team}u; key < end_key; key += ${team}u) {
      let key_start = keys_start + key * ${k.size(d.keys.strides[2] as number)};
      let value_start = values_start + key * ${k.size(d.values.strides[2] as number)};
      var products = vec4f();
      ${multiply}
      var score = dot(products, vec4(1.0)) * ${k.real(d.scale || depth ** -0.5)};
      ${adjust}
      let new_peak = max(peak, score);
      let fade = exponential(peak - new_peak);
      let weight = exponential(score - new_peak);
      peak = new_peak;
      weights = weights * fade + weight;
      ${repeat(valueVectors, (v) => `sum${v} = sum${v} * fade + weight * ${readValue("value_start", `first_column + ${4 * v}u`)};`)}
    }
    let top = ${sink ? `max(${largest("peak")}, ${sink})` : largest("peak")};
    let share = exponential(peak - top);
    let all = ${total("weights * share")}${sink ? ` + exponential(${sink} - top)` : ""};
    let is_empty = ${isEmpty[d.emptyRows]};
    let divisor = select(all, not_a_number(), all == 0);
    ${teamSums(k, team, "vec4f", "sums", shares)}
    if (invocation / ${team * slices}u >= rows) { return; }
    let y_start = ${offsetOf(k, "row", rowShape, d.y.strides)};
    for (var v = invocation % ${team}u; v < ${k.size(valueVectors)}; v += ${team}u) {
      let column = first_column + 4u * v;
      if (column >= value_depth) { break; }
      let result = select(sums[v] / divisor, vec4f(), is_empty);
      ${store}
    }`,
  );
}
