// Placed at the start of Emscripten's glue, whose functions these lines refer to.

// web/ has the compiled module. The documented hook for that, instantiateWasm, is asynchronous.
instantiateSync = (_file, imports) => [Module.instantiate(imports)];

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
