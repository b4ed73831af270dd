// The bytes of a checkpoint, as docs/training.md describes them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { error, startEngine } from "../support/engine.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const steps = "__optimizer__.steps";
const mean = "__optimizer__.mean.w";
const stored = (version) =>
  readFileSync(new URL(`../data/checkpoint-${version}.safetensors`, import.meta.url));

function newTrainer() {
  const g = engine.graph();
  const w = g.parameter("w", [1, -2]);
  const optimizer = { kind: "adam", learningRate: 0.5 };
  return g.trainer({ loss: g.reduceSum(g.mul(w, w)), optimizer });
}

function parsed(file) {
  const bytes = Buffer.from(file);
  const start = 8 + bytes.readUInt32LE(0);
  return { header: JSON.parse(bytes.toString("utf8", 8, start)), data: bytes.subarray(start) };
}

/** `header` may be JSON already. */
function joined({ header, data }) {
  const json = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  return Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(json.length)).buffer), json, data]);
}

const namesIn = (header) => Object.keys(header).filter((name) => name !== "__metadata__");

function checksumOf({ header, data }) {
  const tensors = namesIn(header)
    .sort()
    .map((name) => data.subarray(...header[name].data_offsets));
  // A gzip file ends with the CRC-32 of its contents, and their length.
  const zipped = gzipSync(Buffer.concat(tensors));
  return `${zipped.readUInt32LE(zipped.length - 8)}`;
}

/** The stored file of a version after `change`, with a checksum that fits if it has one. */
function edited(version, change) {
  const file = parsed(stored(version));
  change(file);
  if (version > 1) file.header.__metadata__.crc32 = checksumOf(file);
  return joined(file);
}

test("a checkpoint has the tensors of version 1, and zlib's checksum of them", () => {
  const trainer = newTrainer();
  trainer.restore(stored(1));
  assert.deepEqual(Buffer.from(trainer.save()), stored(2));
  const [old, now] = [parsed(stored(1)), parsed(stored(2))];
  const __metadata__ = { ...old.header.__metadata__, version: "2", crc32: checksumOf(old) };
  assert.deepEqual(now, { header: { ...old.header, __metadata__ }, data: old.data });
});

test("the checksum is zlib's for tensors of any length", () => {
  for (const length of [1, 7, 3001]) {
    const g = engine.graph();
    const loss = g.reduceSum(g.parameter("w", { shape: [length], init: "normal" }));
    const trainer = g.trainer({ loss, optimizer: { kind: "sgd" } });
    const file = parsed(trainer.save());
    assert.equal(file.header.__metadata__.crc32, checksumOf(file));
    trainer.restore(joined(file));
  }
});

test("a flipped bit in any tensor, or a checksum that has gone, is refused", () => {
  const trainer = newTrainer();
  const before = trainer.save();
  const { header } = parsed(before);
  for (const name of namesIn(header)) {
    const file = parsed(before);
    file.data[header[name].data_offsets[0]] ^= 1;
    assert.throws(() => trainer.restore(joined(file)), error("badCheckpoint", /damaged/));
  }
  const file = parsed(before);
  delete file.header.__metadata__.crc32;
  assert.throws(() => trainer.restore(joined(file)), error("badCheckpoint", /crc32 is ""/));
  assert.deepEqual(trainer.save(), before);
});

for (const version of [1, 2]) {
  test(`each field of version ${version} is checked, and a refusal changes nothing`, () => {
    const trainer = newTrainer();
    const before = trainer.save();
    const repeat = (text, extra) => {
      const { header, data } = parsed(stored(version));
      return joined({ header: JSON.stringify(header).replace(text, extra + text), data });
    };
    const changes = [
      [({ data }) => data.writeBigUInt64LE(2n ** 64n - 1n), /count of steps/],
      [({ data }) => data.writeBigUInt64LE(2n ** 53n), /count of steps/],
      [({ data }) => data.writeDoubleLE(Number.NaN, 8), /learning rate/],
      [({ header }) => (header[mean].data_offsets = header.w.data_offsets), /overlap/],
      [({ header }) => (header.w.data_offsets = [17, 25]), /"w" leave a gap/],
      [({ header }) => delete header[steps].shape, /not that of safetensors/],
      [(file) => (file.data = Buffer.concat([file.data, Buffer.alloc(4)])), /4 bytes after/],
    ];
    for (const [file, message] of [
      ...changes.map(([change, message]) => [edited(version, change), message]),
      [repeat('"w":', '"w":{"dtype":"F32","shape":[2],"data_offsets":[24,32]},'), /"w" twice/],
      [repeat('"optimizer":', '"optimizer":"sgd",'), /"optimizer" twice/],
      [repeat('"dtype":', '"dtype":"I8",'), /"dtype" twice/],
    ]) {
      assert.throws(() => trainer.restore(file), error("badCheckpoint", message));
    }
    assert.deepEqual(trainer.save(), before);
  });

  test(`version ${version} opens after another tool has rearranged its tensors`, () => {
    const trainer = newTrainer();
    const rearranged = edited(version, (file) => {
      const names = namesIn(file.header).reverse();
      const tensors = names.map((name) => file.data.subarray(...file.header[name].data_offsets));
      let end = 0;
      for (const [i, name] of names.entries()) {
        file.header[name].data_offsets = [end, end + tensors[i].length];
        end += tensors[i].length;
      }
      file.data = Buffer.concat(tensors);
    });
    trainer.restore(rearranged);
    assert.deepEqual(Buffer.from(trainer.save()), stored(2));
  });
}

test("no step takes the count past what a checkpoint may hold", () => {
  const trainer = newTrainer();
  trainer.restore(edited(2, ({ data }) => data.writeBigUInt64LE(2n ** 53n - 2n)));
  trainer.step({});
  assert.throws(() => trainer.step({}), error("limit", /steps/));
  trainer.restore(trainer.save());
  assert.equal(trainer.steps, Number.MAX_SAFE_INTEGER);
});
