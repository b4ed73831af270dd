// A model without its large weights, small enough to travel. Filled again, it has the same graph,
// and seeded weights with the distribution that each had before.
import { randomNumbers } from "../../../tests/models/inputs.mjs";

/**
 * @typedef {object} Hole The data of one weight, of which the hollow file keeps a sample.
 * @property {number} start In the whole file.
 * @property {number} length
 * @property {1 | 4} width The bytes that are drawn together.
 */

const sampleBytes = 1024;

/** Smaller weights hold shapes, biases and the like, and stay. */
const smallestHole = 8 * sampleBytes;

/** The field numbers of onnx.proto. */
const field = { graph: 7, initializer: 5, dataType: 2, rawData: 9 };

/** For float32, uint8, int8, uint4 and int4. Wider integers may be indices, and stay. */
const widthByType = new Map(
  /** @type {const} */ ([
    [1, 4],
    [2, 1],
    [3, 1],
    [21, 1],
    [22, 1],
  ]),
);

/**
 * The fields of a protobuf message. The value of one that has a length is that length.
 * @param {Uint8Array} bytes
 * @param {{ start: number, value: number }} message
 */
function fieldsOf(bytes, { start, value: length }) {
  let at = start;
  function varint() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
  const fields = [];
  while (at < start + length) {
    const key = varint();
    const wireType = key & 7;
    const value = wireType === 1 ? 8 : wireType === 5 ? 4 : varint();
    fields.push({ number: key >> 3, start: at, value });
    if (wireType !== 0) at += value;
  }
  return fields;
}

/** @param {Uint8Array} bytes @returns {Hole[]} */
function holesIn(bytes) {
  /** @param {{ start: number, value: number }} message @param {number} wanted */
  const within = (message, wanted) =>
    fieldsOf(bytes, message).filter(({ number }) => number === wanted);
  const graphs = within({ start: 0, value: bytes.length }, field.graph);
  return graphs
    .flatMap((graph) => within(graph, field.initializer))
    .flatMap((weight) => {
      const [data] = within(weight, field.rawData);
      const width = widthByType.get(/** @type {1} */ (within(weight, field.dataType)[0].value));
      if (!width || !data || data.value < smallestHole) return [];
      return { start: data.start, length: data.value, width };
    });
}

/**
 * Returns `length` bytes of elements that are drawn at random from `source`.
 * @param {Uint8Array} source
 * @param {number} length
 * @param {Hole} hole
 */
function draw(source, length, { start, width }) {
  const Elements = width === 4 ? Uint32Array : Uint8Array;
  // A copy, for its alignment.
  const from = new Elements(new Uint8Array(source).buffer);
  const drawn = new Elements(length / width);
  const random = randomNumbers(start);
  for (let i = 0; i < drawn.length; i++)
    drawn[i] = from[Math.floor(((random() + 1) / 2) * from.length)];
  return new Uint8Array(drawn.buffer);
}

/** @param {Uint8Array} model */
export function hollowOut(model) {
  const holes = holesIn(model);
  const parts = [];
  let at = 0;
  for (const hole of holes) {
    const end = hole.start + hole.length;
    parts.push(
      model.subarray(at, hole.start),
      draw(model.subarray(hole.start, end), sampleBytes, hole),
    );
    at = end;
  }
  return { hollow: Buffer.concat([...parts, model.subarray(at)]), holes };
}

/** @param {Uint8Array} hollow @param {Hole[]} holes */
export function fillIn(hollow, holes) {
  const parts = [];
  let at = 0;
  let removed = 0;
  for (const hole of holes) {
    const start = hole.start - removed;
    const end = start + sampleBytes;
    parts.push(hollow.subarray(at, start), draw(hollow.subarray(start, end), hole.length, hole));
    at = end;
    removed += hole.length - sampleBytes;
  }
  return Buffer.concat([...parts, hollow.subarray(at)]);
}
