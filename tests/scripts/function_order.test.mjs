import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { orderBySimilarity } from "../../scripts/lib/function_order.mjs";
import { randomNumbers } from "../models/inputs.mjs";

test("functions that are alike come together, and each comes once", () => {
  const random = randomNumbers(1);
  const kinds = Array.from({ length: 40 }, () =>
    Buffer.from(Array.from({ length: 2000 }, () => 128 * random())),
  );
  // Each twin is 80 KB from the other, beyond gzip's window.
  const bodies = [...kinds, ...kinds, Buffer.of(0, 11)];
  const order = orderBySimilarity(bodies);
  assert.deepEqual(
    order.toSorted((a, b) => a - b),
    [...bodies.keys()],
  );
  /** @param {Buffer[]} list */
  const sizeOf = (list) => gzipSync(Buffer.concat(list)).length;
  assert.ok(sizeOf(order.map((index) => bodies[index])) < 0.55 * sizeOf(bodies));
});
