// order_functions.mjs module.wasm path/to/em-config
// A step of the build: reorders a module's functions in place, which makes it 3% smaller gzipped.
// wasm-opt can sort functions only by name, so each is named after its place in the new order.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { orderBySimilarity } from "./lib/function_order.mjs";

const sectionIds = { custom: 0, imports: 2, code: 10 };
const importKinds = { function: 0, memory: 2 };
const functionNamesId = 1;

/** Reads WebAssembly's binary format. */
class Reader {
  #at = 0;
  #bytes;

  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  get isDone() {
    return this.#at >= this.#bytes.length;
  }

  number() {
    let value = 0;
    for (let unit = 1; ; unit *= 128) {
      const byte = this.#bytes.readUInt8(this.#at++);
      value += (byte % 128) * unit;
      if (byte < 128) return value;
    }
  }

  /** Bytes that follow their count. */
  sized() {
    const size = this.number();
    this.#at += size;
    return this.#bytes.subarray(this.#at - size, this.#at);
  }
}

/** @param {Buffer} module @param {number} id */
function section(module, id) {
  const headerSize = 8;
  for (const reader = new Reader(module.subarray(headerSize)); !reader.isDone; ) {
    const [found, contents] = [reader.number(), reader.sized()];
    if (found === id) return new Reader(contents);
  }
  throw new Error(`the module has no section ${id}`);
}

/** These come first among the indices of functions. @param {Buffer} module */
function countImportedFunctions(module) {
  const imports = section(module, sectionIds.imports);
  let count = 0;
  for (let left = imports.number(); left > 0; left--) {
    const name = `${imports.sized()}.${imports.sized()}`;
    const [kind, typeOrFlags] = [imports.number(), imports.number()];
    if (kind === importKinds.function) {
      count++;
    } else if (kind === importKinds.memory) {
      // Its least size, and its largest if the first flag is set.
      imports.number();
      if (typeOrFlags % 2 === 1) imports.number();
    } else {
      throw new Error(`the import ${name} is neither a function nor a memory`);
    }
  }
  return count;
}

/** @param {number} value @returns {number[]} */
const encoded = (value) => (value < 128 ? [value] : [128 + (value % 128), ...encoded(value >> 7)]);

/** @param {Iterable<number>} bytes */
const sized = ([...bytes]) => [...encoded(bytes.length), ...bytes];

/** @param {string[]} names By function index. */
function nameSection(names) {
  const entries = names.flatMap((name, index) => [...encoded(index), ...sized(Buffer.from(name))]);
  const functionNames = [functionNamesId, ...sized([...encoded(names.length), ...entries])];
  const contents = [...sized(Buffer.from("name")), ...functionNames];
  return Buffer.from([sectionIds.custom, ...sized(contents)]);
}

const [path, emConfig] = process.argv.slice(2);
const module = readFileSync(path);
const code = section(module, sectionIds.code);
const bodies = Array.from({ length: code.number() }, () => code.sized());
const imported = countImportedFunctions(module);

const places = [...Array(imported + bodies.length).keys()];
for (const [place, body] of orderBySimilarity(bodies).entries())
  places[imported + body] = imported + place;
const names = places.map((place) => `f${String(place).padStart(6, "0")}`);
writeFileSync(path, Buffer.concat([module, nameSection(names)]));

const binaryen = execFileSync(emConfig, ["BINARYEN_ROOT"], { encoding: "utf8" }).trim();
// These only let it read the module. It adds no instruction, and leaves the names out again.
const features = [
  ...["bulk-memory", "exception-handling", "mutable-globals", "nontrapping-float-to-int"],
  ...["relaxed-simd", "sign-ext", "simd", "threads"],
].map((feature) => `--enable-${feature}`);
const passes = ["--reorder-functions-by-name", "--optimize-level=2", "--shrink-level=2"];
execFileSync(join(binaryen, "bin", "wasm-opt"), [path, "-o", path, ...features, ...passes]);
