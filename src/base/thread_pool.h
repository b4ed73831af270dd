#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace fourlane {

inline constexpr size_t max_threads = 64;

// The caller of run() claims parts from the same counter as the workers, and then waits only for
// parts that were claimed. So a worker that never wakes costs nothing but speed, and the caller
// never sleeps, which a page's main thread may not. Workers do not allocate.
class ThreadPool {
 public:
  using Task = void(const void* context, size_t part, size_t thread);

  // The process's pool of this many threads, the caller included; 0 chooses for the machine. In
  // wasm there is one pool, whose workers the host brings.
  static ThreadPool& shared(size_t threads);

  size_t size() const { return size_; }
  // Before the first run.
  void set_size(size_t threads) { size_ = threads; }

  // Calls the task for each part. While the pool is in use, by a task too, the caller does all
  // parts itself, as thread 0.
  void run(size_t parts, Task* task, const void* context);

  // A worker's life, until stop(). `thread` is from 1 up to size().
  void serve(size_t thread);
  void stop();

 private:
  void work(size_t thread);
  void wake_workers();

  size_t size_ = 1;
  std::atomic<bool> is_busy_{false};
  std::atomic<bool> is_stopped_{false};
  // Whoever has claimed a part may read these, since the job cannot end without that part.
  Task* task_ = nullptr;
  const void* context_ = nullptr;
  size_t parts_ = 0;

  alignas(64) std::atomic<uint32_t> unclaimed_{0};
  alignas(64) std::atomic<uint32_t> unfinished_{0};
  alignas(64) std::atomic<uint32_t> sleepers_{0};
  std::atomic<uint32_t> alarm_{0};
};

}  // namespace fourlane
