// Kernels that work along one axis: reductions, softmax, normalization, losses, and the range that
// dynamic quantization needs. A team of lanes takes each line.

import { elementCount } from "../../base/shape.ts";
import type { AxisView, Descriptor, Operand } from "../descriptors.ts";
import { pointwise, quantized } from "./elementwise.ts";
import { Declined, type Kernel } from "./kernel.ts";
import { joins, teamJoin, teamSize } from "./teams.ts";

const neutrals = { sum: "0.0", product: "1.0", max: "-infinity()", min: "infinity()" };

/** Writes the passes of a kernel. In each, `j` counts along the line, and `i` in the whole tensor. */
class Lines {
  readonly #k: Kernel;
  readonly #axis: AxisView;
  readonly #team: number;
  readonly #joins = new Map<string, (value: string) => string>();

  constructor(k: Kernel, axis: AxisView) {
    this.#k = k;
    this.#axis = axis;
    const { outer, length, inner } = axis;
    // Neighbouring lanes should read neighbouring elements, so a long row always has a team.
    const least = inner === 1 && length >= 256 ? 16 : 1;
    this.#team = Math.max(teamSize(outer * inner, length, 4), least);
  }

  /** Declares `name` as the join of `term` over the line. */
  fold(name: string, how: keyof typeof joins, term: string): string {
    const team = this.#team;
    const acrossTeam = this.#joins.get(how) ?? teamJoin(this.#k, team, how);
    this.#joins.set(how, acrossTeam);
    // Joining in runs keeps the rounding error of a long sum small.
    return `var own_${name} = ${neutrals[how]};
      for (var run = member; run < length; run += ${team * 256}u) {
        var partial = ${neutrals[how]};
        for (var j = run; j < min(length, run + ${team * 256}u); j += ${team}u) {
          let i = start + j * inner;
          partial = ${joins[how]("partial", `(${term})`)};
        }
        own_${name} = ${joins[how](`own_${name}`, "partial")};
      }
      let ${name} = ${acrossTeam(`own_${name}`)};`;
  }

  /** After the last fold: a statement for each element. */
  each(statement: string): string {
    return `for (var j = member; j < length && is_real; j += ${this.#team}u) {
      let i = start + j * inner; ${statement}
    }`;
  }

  /** After the last fold: a statement for each `line`. */
  once(statement: string): string {
    return `if (member == 0u && is_real) { ${statement} }`;
  }

  main(...passes: string[]): void {
    const { outer, length, inner } = this.#axis;
    const lines = outer * inner;
    this.#k.main(
      lines * this.#team,
      lines * length * passes.length,
      `${this.#k.sizes({ lines, inner })}
      let line = invocation / ${this.#team}u;
      let member = invocation % ${this.#team}u;
      let is_real = line < lines;
      let length = select(0u, ${this.#k.size(length)}, is_real);
      let start = line / inner * length * inner + line % inner;
      ${passes.join("\n")}`,
    );
  }
}

export function reduce(k: Kernel, { reduction, axis, x, y }: Descriptor<"reduce">): void {
  if (x.type !== "float32") throw new Declined(`lacks reductions of ${x.type}`);
  const lines = new Lines(k, axis);
  const isMean = reduction === "mean";
  lines.main(
    lines.fold("total", isMean ? "sum" : reduction, k.use(x).at("i")),
    lines.once(k.use(y).set("line", isMean ? "total / f32(length)" : "total")),
  );
}

export function softmax(
  k: Kernel,
  d: Descriptor<"softmax"> & Partial<Descriptor<"quantizedSoftmax">>,
): void {
  const lines = new Lines(k, d.axis);
  const { quantization } = d;
  const score = `f32(${k.use(d.x).at("i")})`;
  const shifted = `(${score} - peak)${quantization ? ` * ${k.real(quantization.xScale)}` : ""}`;
  let result = d.logarithm ? `(${shifted} - log_total)` : `exponential(${shifted}) / total`;
  if (quantization) {
    const scaled = `${result} / ${k.real(quantization.yScale)}`;
    result = quantized(scaled, k.signed(quantization.yZeroPoint), d.y.type);
  }
  lines.main(
    lines.fold("peak", "max", score),
    lines.fold("total", "sum", `exponential(${shifted})`),
    (d.logarithm ? "let log_total = logarithm(total);" : "") +
      lines.each(k.use(d.y).set("i", result)),
  );
}

export function normalization(k: Kernel, d: Descriptor<"normalization">): void {
  const lines = new Lines(k, { outer: d.rows, length: d.length, inner: 1 });
  const x = k.use(d.x);
  // Measuring from the first element keeps a small spread around a large mean.
  const centre = `let origin = ${x.at("start")};
    ${d.isCentered ? lines.fold("shift_sum", "sum", `${x.at("i")} - origin`) : ""}`;
  const deviation = d.isCentered ? `(${x.at("i")} - origin - shift)` : x.at("i");
  let result = `${deviation} * inverse`;
  if (d.scale) result += ` * ${k.use(d.scale).at("j")}`;
  if (d.bias) result += ` + ${k.use(d.bias).at("j")}`;
  const statistic = (operand: Operand | undefined, value: string): string =>
    operand ? k.use(operand).set("line", value) : "";
  lines.main(
    d.isCentered ? `${centre} let shift = shift_sum / f32(length);` : "",
    lines.fold("squares", "sum", `${deviation} * ${deviation}`),
    `let inverse = 1 / sqrt(squares / f32(length) + ${k.real(d.epsilon)});
    ${lines.each(k.use(d.y).set("i", result))}
    ${lines.once(
      statistic(d.means, d.isCentered ? "origin + shift" : "0.0") +
        statistic(d.inverseDeviations, "inverse"),
    )}`,
  );
}

export function loss(k: Kernel, d: Descriptor<"loss">): void {
  const { outer, length, inner } = d.axis;
  const chosen = k.use(d.classes).at("i");
  const weight = d.weights ? k.use(d.weights).at(`u32(${chosen})`) : "1.0";
  const score = `(i / inner * classes + u32(${chosen})) * inner + i % inner`;
  k.define(`fn $weight(i: u32) -> f32 { return select(${weight}, 0.0, ${chosen} < 0); }
    fn $term(i: u32) -> f32 {
      if (${chosen} < 0) { return 0; }
      ${k.sizes({ inner, classes: length })}
      return 0 - $weight(i) * ${k.use(d.logProbabilities).at(score)};
    }`);
  if (d.reduction === "none") {
    k.map(d.y, "return $term(i);");
    return;
  }
  const lines = new Lines(k, { outer: 1, length: outer * inner, inner: 1 });
  lines.main(
    lines.fold("total", "sum", "$term(i)"),
    d.reduction === "mean" ? lines.fold("divisor", "sum", "$weight(i)") : "let divisor = 1.0;",
    lines.once(k.use(d.y).set("0u", "total / divisor")),
  );
}

/** Three kernels: the ranges of many parts, the range of all, and the quantization. */
export function dynamicQuantization(
  first: Kernel,
  { x, y, scale, zeroPoint }: Descriptor<"dynamicQuantization">,
  next: () => Kernel,
): void {
  const count = elementCount(x.shape);
  const parts = Math.min(Math.ceil(count / 64), 2048);
  const ranges: Operand = {
    type: "float32",
    shape: [parts, 2],
    strides: [2, 1],
    source: { bytes: parts * 8 },
  };
  const partRanges = first.use(ranges);
  first.each(
    parts,
    count,
    `${first.sizes({ count, parts })}
    var low = 0.0;
    var high = 0.0;
    for (var j = i; j < count; j += parts) {
      let x = ${first.use(x).at("j")};
      low = smaller(low, x);
      high = larger(high, x);
    }
    ${partRanges.set("2u * i", "low")} ${partRanges.set("2u * i + 1u", "high")}`,
  );

  const k = next();
  const lines = new Lines(k, { outer: 1, length: parts, inner: 1 });
  const found = k.use(ranges);
  lines.main(
    lines.fold("low", "min", found.at("2u * i")),
    lines.fold("high", "max", found.at("2u * i + 1u")),
    lines.once(`let unit = select((high - low) / 255, 1.0, low == high);
      ${k.use(scale).set("0u", "unit")}
      ${k.use(zeroPoint).set("0u", quantized("0 - low / unit", "0", "uint8"))}`),
  );

  pointwise(next(), { name: "quantize", a: x, b: scale, c: zeroPoint, y });
}
