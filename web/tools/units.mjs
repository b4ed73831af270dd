// Times and sizes for people. It is JavaScript because bench/ imports it without a build.

/** @param {number} value */
const rounded = (value) => (value < 99.95 ? value.toPrecision(3) : value.toFixed(0));

/** @param {number} milliseconds */
export function durationText(milliseconds) {
  if (milliseconds < 1) return `${rounded(milliseconds * 1000)} µs`;
  return milliseconds < 1000 ? `${rounded(milliseconds)} ms` : `${rounded(milliseconds / 1000)} s`;
}

/** @param {number} bytes */
export function bytesText(bytes) {
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 1e6 ? `${rounded(bytes / 1e3)} KB` : `${rounded(bytes / 1e6)} MB`;
}
