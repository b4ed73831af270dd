/**
 * How long an ONNX file that starts with `head` must at least be. Its graph starts within the first
 * few bytes, with its length, and is nearly all of the file.
 */
export function leastModelSize(head: Uint8Array): number {
  let at = 0;
  function varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = head[at++] ?? 0;
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  }
  while (at < head.length) {
    // Each field of a model is a key and a number. With wire type 2, that many bytes follow.
    const wireType = varint() % 8;
    const number = varint();
    if (wireType === 2) at += number;
  }
  return at;
}
