// Placed at the start of Emscripten's glue, whose functions these lines refer to.

// web/ has the compiled module. The documented hook for that, instantiateWasm, is asynchronous.
instantiateSync = (_file, imports) => {
  // Growth asks for more than it needs, and must stop at the limit instead of failing short of it.
  getHeapMax = () => Module.maxBytes;
  return [Module.instantiate(imports)];
};

// Embind's own conversions of text do not check that they got their memory.
Module.readText = (start, length) => {
  const bytes = HEAPU8.subarray(start, start + length);
  const parts = [];
  for (let at = 0; at <= length; ) {
    const end = bytes.indexOf(0, at);
    parts.push(UTF8ToString(start + at, (end < 0 ? length : end) - at));
    at = (end < 0 ? length : end) + 1;
  }
  return parts.join("\0");
};
Module.textSize = (text) => lengthBytesUTF8(text);
Module.writeText = (text, start, size) => stringToUTF8(text, start, size + 1);

// Growing by nothing detaches every view of the memory, the glue's own included.
Module.detachViews = () => {
  wasmMemory.grow(0);
  updateMemoryViews();
};

// Growth detaches no view of a shared memory, so web/ is told of it.
const updateOwnViews = updateMemoryViews;
updateMemoryViews = () => {
  updateOwnViews();
  Module.onGrowth?.();
};
