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
  // parts itself, as thread 0. Returns false if a worker has abandoned the job.
  bool run(size_t parts, Task* task, const void* context);

  // For a thread that a wasm trap has thrown out of run() or serve(). If it was in a task, the job
  // ends without the parts that are left. The pool can be used again.
  void abandon(size_t thread);

  // A worker's life, until stop(). `thread` is from 1 up to size().
  void serve(size_t thread);
  void stop();

 private:
  void work(size_t thread);
  bool end_job();
  void wake_workers();

  size_t size_ = 1;
  std::atomic<bool> is_busy_{false};
  std::atomic<bool> is_stopped_{false};
  std::atomic<bool> is_abandoned_{false};
  // Whoever has claimed a part may read these, since the job cannot end without that part.
  Task* task_ = nullptr;
  const void* context_ = nullptr;
  size_t parts_ = 0;

  alignas(64) std::atomic<uint32_t> unclaimed_{0};
  alignas(64) std::atomic<uint32_t> unfinished_{0};
  alignas(64) std::atomic<uint32_t> sleepers_{0};
  std::atomic<uint32_t> alarm_{0};

  // Only its own thread touches each, so each has its own line of the cache.
  struct alignas(64) ThreadState {
    bool is_in_task = false;
  };
  ThreadState threads_[max_threads];
};

}  // namespace fourlane
