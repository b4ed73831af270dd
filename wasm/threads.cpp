// A worker is a second instance of the module on the same memory: see web/wasm/threads.ts. It runs
// only steps, which use neither the C library's state nor JavaScript.
#include "api/threads.h"
#include "calls.h"

namespace fourlane::wasm {
namespace {

// Steps keep a few tens of kilobytes there at most.
constexpr size_t stack_bytes = 128 * 1024;

// It has no frame of its own, since it starts on the stack of the main thread. After a trap, the
// worker calls it once more, to leave the pool.
void worker_main(uintptr_t stack_top, size_t thread, bool has_trapped) {
  __asm__ volatile(".globaltype __stack_pointer, i32\nlocal.get %0\nglobal.set __stack_pointer"
                   :
                   : "r"(stack_top)
                   : "memory");
  ThreadPool& pool = ThreadPool::shared(0);
  has_trapped ? pool.abandon(thread) : pool.serve(thread);
}

// Its place in the table of functions.
Result worker_entry() { return reinterpret_cast<uintptr_t>(&worker_main); }

// The top of a stack that lasts as long as the memory.
Result new_stack() {
  return guarded([] { return address_of((new Buffer(stack_bytes))->data() + stack_bytes); });
}

void use_threads(size_t count) { ThreadPool::shared(0).set_size(count); }

void abandon_job() { ThreadPool::shared(0).abandon(0); }

void stop_workers() { ThreadPool::shared(0).stop(); }

[[gnu::constructor]] void export_functions() {
  export_function("workerEntry", worker_entry);
  export_function("newStack", new_stack);
  export_function("useThreads", use_threads);
  export_function("abandonJob", abandon_job);
  export_function("stopWorkers", stop_workers);
}

}  // namespace

}  // namespace fourlane::wasm
