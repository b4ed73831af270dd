/**
 * The bytes of a model at a path in Node, or at a URL in a page.
 * @param {string | URL} location
 */
export async function readModel(location) {
  const files = globalThis.process?.getBuiltinModule("node:fs/promises");
  if (files) return files.readFile(location);
  const response = await fetch(location);
  if (!response.ok) throw new Error(`${location} gave status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}
