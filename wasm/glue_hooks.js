// Placed at the start of Emscripten's glue, whose functions these lines refer to.

// web/ has the compiled module. The documented hook for that, instantiateWasm, is asynchronous.
instantiateSync = (_file, imports) => {
  // Growth asks for more than it needs, and must stop at the limit instead of failing short of it.
  getHeapMax = () => Module.maxBytes;
  return [Module.instantiate(imports)];
};

// Through this, the full engine reaches what lite does not need.
Module.globals = globalThis;

// For wasm/full/text_host.cpp. A class with an unknown property gives -1.
Module.isInClass = (members, character, ignoresCase) => {
  try {
    return +RegExp(`[${members}]`, ignoresCase ? "iu" : "u").test(String.fromCodePoint(character));
  } catch {
    return -1;
  }
};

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
