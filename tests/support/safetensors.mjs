// Reads and writes safetensors files whole.

/** @typedef {{ dtype?: string, shape: number[], data: Float32Array | Uint16Array }} Entry */

/** @param {Record<string, Entry>} tensors @param {Record<string, string>} [metadata] */
export function writeSafetensors(tensors, metadata = { format: "pt" }) {
  /** @type {Record<string, object>} */
  const header = { __metadata__: metadata };
  const parts = [];
  let end = 0;
  for (const [name, { dtype = "F32", shape, data }] of Object.entries(tensors)) {
    header[name] = { dtype, shape, data_offsets: [end, end + data.byteLength] };
    parts.push(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
    end += data.byteLength;
  }
  const json = Buffer.from(JSON.stringify(header));
  const length = new Uint8Array(BigUint64Array.of(BigInt(json.length)).buffer);
  return Buffer.concat([length, json, ...parts]);
}

/** For a file of F32 tensors. @param {Uint8Array} file */
export function readSafetensors(file) {
  const bytes = Buffer.from(file);
  const start = 8 + bytes.readUInt32LE(0);
  const { __metadata__: metadata, ...entries } = JSON.parse(bytes.toString("utf8", 8, start));
  /** @type {Record<string, Entry>} */
  const tensors = {};
  for (const [name, { dtype, shape, data_offsets: ends }] of Object.entries(entries)) {
    const own = new Uint8Array(bytes.subarray(start + ends[0], start + ends[1]));
    tensors[name] = { dtype, shape, data: new Float32Array(own.buffer) };
  }
  return { metadata, tensors };
}
