// Where there are too few results to fill the GPU, a team of neighbouring lanes shares each one.

import { busyInvocations, type Kernel, lanes, repeat } from "./kernel.ts";

/** The lanes for each of `results`, which take `steps` each. Few sizes make for few shaders. */
export function teamSize(results: number, steps: number, leastStepsEach: number): number {
  let size = 1;
  while (size < lanes && results * size < busyInvocations && steps >= size * 4 * leastStepsEach)
    size *= 4;
  return size;
}

type Join = (a: string, b: string) => string;

export const joins = {
  sum: (a, b) => `${a} + ${b}`,
  product: (a, b) => `${a} * ${b}`,
  max: (a, b) => `larger(${a}, ${b})`,
  min: (a, b) => `smaller(${a}, ${b})`,
} satisfies Record<string, Join>;

/**
 * Returns a writer of calls that give each lane the join of its team's values. Every lane of the
 * workgroup must reach such a call. Subgroups are taken to be runs of neighbouring lanes, as drivers
 * make them in a workgroup of one axis, though WGSL does not promise it.
 */
export function teamJoin(
  k: Kernel,
  size: number,
  how: keyof typeof joins,
  type = "f32",
): (value: string) => string {
  if (size === 1) return (value) => value;
  const name = `$team_${how}_${type}`;
  const join = joins[how];
  const shuffled = Math.min(size, k.abilities.subgroupSize);
  let body = repeat(
    Math.log2(shuffled),
    (round) => `value = ${join("value", `subgroupShuffleXor(value, ${2 ** round}u)`)};`,
  );
  if (shuffled < size) {
    k.define(`var<workgroup> ${name}_values: array<${type}, ${lanes}>;`);
    body += `
      ${name}_values[lane] = value;
      workgroupBarrier();
      let first = lane - lane % ${size}u;
      value = ${name}_values[first];
      for (var i = ${shuffled}u; i < ${size}u; i += ${shuffled}u) {
        value = ${join("value", `${name}_values[first + i]`)};
      }
      workgroupBarrier();`;
  }
  k.define(
    `fn ${name}(own: ${type}, lane: u32) -> ${type} { var value = own; ${body} return value; }`,
  );
  return (value) => `${name}(${value}, lane)`;
}

/**
 * Declares the array `name` of these vectors, each summed over the team. A bound that the compiler
 * cannot see keeps the loop rolled, and with it the barriers few.
 */
export function teamSums(
  k: Kernel,
  size: number,
  type: string,
  name: string,
  vectors: readonly string[],
): string {
  const declaration = `var ${name} = array(${vectors.join(", ")});`;
  if (size === 1) return declaration;
  const sum = teamJoin(k, size, "sum", type)(`${name}[at]`);
  return `${declaration}
    for (var at = 0u; at < ${k.size(vectors.length)}; at++) { ${name}[at] = ${sum}; }`;
}
