// The other side of wasm/device.cpp: what the engine asks of a device that JavaScript implements.
// src/plan/device.h has the contract. No method may throw, since the engine is on the stack.

import type { Address } from "./exports.ts";

/** A buffer, a kernel or a readback, by the address of its object in the engine. */
export type Handle = Address;

export interface DeviceHost {
  supports(primitive: number, type: number): number;
  largestBuffer(): number;
  /** `texts` has the address and the length of the node's name, and then of its operator's. */
  noteCpuNode(node: Address, reason: number, texts: Address): number;
  /** Takes a descriptor of `count` words. Returns 0 to leave it to the CPU. */
  prepare(kernel: Handle, words: Address, count: number): number;
  allocate(buffer: Handle, bytes: number): number;
  constant(buffer: Handle, bytes: number, from: Address): number;
  write(buffer: Handle, from: Address, bytes: number): number;
  copy(from: Handle, offset: number, to: Handle, bytes: number): number;
  /** Each binding is a handle and an offset in bytes. */
  dispatch(kernel: Handle, bindings: Address): number;
  read(readback: Handle, buffer: Handle, bytes: number): number;
  /** Returns 0 if the bytes have not arrived. */
  take(readback: Handle, to: Address): number;
  release(handle: Handle): number;
  /** The model is freed. */
  close(): number;
}
