// Reads a blob while the engine waits, which only a browser's worker can do.

import { type Contents, onDemand } from "./pieces.ts";

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

/** Each read waits for another process, so it takes this much more than was asked for. */
const readAheadBytes = 2 ** 17;
const mostSliceBytes = 2 ** 22;
/** The engine comes back to the start of each weight, so the last short slices are kept. */
const mostKeptSlices = 64;

/** Undefined if this host cannot, or if one slice would be the whole blob. */
export function inSlices(place: string, blob: Blob): Contents | undefined {
  if (typeof FileReaderSync === "undefined" || blob.size <= mostSliceBytes) return undefined;
  let kept: [start: number, slice: Uint8Array][] = [];
  const contents = onDemand(place, blob.size, (begin, count) => {
    for (const [start, slice] of kept)
      if (begin >= start && begin < start + slice.length) return slice.subarray(begin - start);
    const part = blob.slice(begin, begin + Math.min(count + readAheadBytes, mostSliceBytes));
    const slice = new Uint8Array(new FileReaderSync().readAsArrayBuffer(part));
    if (count < readAheadBytes) kept = [[begin, slice], ...kept.slice(0, mostKeptSlices - 1)];
    return slice;
  });
  return { ...contents, parts: [blob] };
}
