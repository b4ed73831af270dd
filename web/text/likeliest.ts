// Finds the highest logits in one pass over the vocabulary, without sorting it.

import { FourlaneError } from "../base/errors.ts";

/** The first id from `start` on whose logit is above `floor` or NaN, or else the length. */
function nextAbove(logits: Float32Array, start: number, floor: number): number {
  const { length } = logits;
  let id = start;
  while (id < length && (logits[id] as number) <= floor) id++;
  return id;
}

/** Puts `id` in the place of the root of a binary heap, whose root is the first to be dropped. */
function replaceRoot(heap: number[], id: number, order: (a: number, b: number) => number): void {
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    const sibling = child + 1;
    if (sibling < heap.length && order(heap[sibling] as number, heap[child] as number) > 0) child++;
    if (order(heap[child] as number, id) < 0) break;
    heap[at] = heap[child] as number;
    at = child;
  }
  heap[at] = id;
}

function notFinite(problem: string): FourlaneError {
  return new FourlaneError("notFinite", `the model's logits ${problem}, so no token can be chosen`);
}

/**
 * The ids of the `count` highest logits, from the highest down. Of equal ones the lower id comes
 * first. Those of minus infinity are left out.
 */
export function likeliest(logits: Float32Array, count: number): number[] {
  const order = (a: number, b: number): number =>
    (logits[b] as number) - (logits[a] as number) || a - b;
  const heap: number[] = [];
  let floor = -Infinity;
  let id = nextAbove(logits, 0, floor);
  for (; id < logits.length; id = nextAbove(logits, id + 1, floor)) {
    if (!Number.isFinite(logits[id])) throw notFinite(`hold ${logits[id]}`);
    if (heap.length === count) replaceRoot(heap, id, order);
    // A sorted array is a heap.
    else if (heap.push(id) === count) heap.sort(order).reverse();
    if (heap.length === count) floor = logits[heap[0] as number] as number;
  }
  if (heap.length === 0) throw notFinite("are all -Infinity");
  return heap.sort(order);
}
