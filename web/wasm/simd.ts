// Which vector instructions the host has, and how well it compiles them.

export type Simd = "relaxed" | "simd128";

/** Whether the host accepts a function that applies one vector instruction to a vector of zeros. */
function hasInstruction(...opcode: number[]): boolean {
  const zeros = [0x41, 0, 0xfd, 0x0f];
  const body = [0, ...zeros, 0xfd, ...opcode, 0x1a, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 4, 1, 0x60, 0, 0, 3, 2, 1, 0];
  const code = [10, body.length + 2, 1, body.length, ...body];
  return WebAssembly.validate(new Uint8Array([...header, ...code]));
}

export const hasSimd = (): boolean => hasInstruction(0x62); // i8x16.popcnt
export const hasRelaxedSimd = (): boolean => hasInstruction(0x81, 0x02); // i32x4.relaxed_trunc_f32x4_s

/**
 * Whether the host is known to keep twelve vectors of sums in registers, as V8 does from 13.6 on.
 * Earlier versions put all of a loop's loads first, and run out. No feature tells them apart.
 */
export function fitsTwelveSums(): boolean {
  const [, chrome, node] =
    /Chrome\/(\d+)|Node\.js\/(\d+)/.exec(globalThis.navigator?.userAgent ?? "") ?? [];
  return Number(chrome) >= 136 || Number(node) >= 24;
}
