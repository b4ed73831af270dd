#include "base/thread_pool.h"

#include <utility>

#ifndef __EMSCRIPTEN__
#include <algorithm>
#include <map>
#include <mutex>
#include <thread>
#include <vector>
#endif

namespace fourlane {
namespace {

// A few hundred microseconds, which bridges the steps of a run that are not split.
constexpr uint32_t spins_before_sleep = 1 << 19;

#ifdef __EMSCRIPTEN__

void sleep_on(std::atomic<uint32_t>& word, uint32_t value) {
  __builtin_wasm_memory_atomic_wait32(reinterpret_cast<int*>(&word), static_cast<int>(value), -1);
}

void wake_all(std::atomic<uint32_t>& word) {
  __builtin_wasm_memory_atomic_notify(reinterpret_cast<int*>(&word), UINT32_MAX);
}

ThreadPool the_pool;

#else

void sleep_on(std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }

void wake_all(std::atomic<uint32_t>& word) { word.notify_all(); }

struct StartedPool {
  ThreadPool pool;
  std::vector<std::thread> workers;

  ~StartedPool() {
    pool.stop();
    for (std::thread& worker : workers) worker.join();
  }
};

// Past four, a machine's threads are mostly second ones of a core, or slow cores.
size_t automatic_count() {
  const size_t all = std::max(1u, std::thread::hardware_concurrency());
  return all <= 4 ? all : std::clamp<size_t>(all / 2, 4, 8);
}

#endif

}  // namespace

ThreadPool& ThreadPool::shared([[maybe_unused]] size_t threads) {
#ifdef __EMSCRIPTEN__
  return the_pool;
#else
  static std::mutex mutex;
  static std::map<size_t, StartedPool> pools;
  threads = std::min(threads != 0 ? threads : automatic_count(), max_threads);
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = pools.try_emplace(threads);
  ThreadPool& pool = entry->second.pool;
  try {
    for (; is_new && pool.size_ < threads; ++pool.size_) {
      entry->second.workers.emplace_back([&pool, thread = pool.size_] { pool.serve(thread); });
    }
  } catch (const std::system_error&) {
    return pool;  // With the workers that it could get.
  }
  return pool;
#endif
}

bool ThreadPool::run(size_t parts, Task* task, const void* context) {
  if (is_busy_ || is_busy_.exchange(true)) {
    for (size_t part = 0; part < parts; ++part) task(context, part, 0);
    return true;
  }
  task_ = task;
  context_ = context;
  parts_ = parts;
  unfinished_ = static_cast<uint32_t>(parts);
  unclaimed_ = static_cast<uint32_t>(parts);
  if (sleepers_ != 0) wake_workers();
  work(0);
  return end_job();
}

bool ThreadPool::end_job() {
  while (unfinished_ != 0) continue;
  const bool is_complete = !is_abandoned_.exchange(false);
  is_busy_ = false;
  return is_complete;
}

void ThreadPool::abandon(size_t thread) {
  if (!std::exchange(threads_[thread].is_in_task, false)) return;
  is_abandoned_ = true;
  unfinished_ -= unclaimed_.exchange(0) + 1;
  if (thread == 0) end_job();
}

void ThreadPool::work(size_t thread) {
  for (uint32_t left = unclaimed_; left != 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    threads_[thread].is_in_task = true;
    task_(context_, parts_ - left, thread);
    threads_[thread].is_in_task = false;
    --unfinished_;
    left = unclaimed_;
  }
}

void ThreadPool::serve(size_t thread) {
  while (!is_stopped_) {
    uint32_t spins = 0;
    while (unclaimed_ == 0 && spins < spins_before_sleep) ++spins;
    if (spins == spins_before_sleep) {
      // In this order, either the worker sees the new job, or its caller sees the sleeper.
      const uint32_t alarm = alarm_;
      ++sleepers_;
      if (unclaimed_ == 0 && !is_stopped_) sleep_on(alarm_, alarm);
      --sleepers_;
    }
    work(thread);
  }
}

void ThreadPool::stop() {
  is_stopped_ = true;
  wake_workers();
}

void ThreadPool::wake_workers() {
  ++alarm_;
  wake_all(alarm_);
}

}  // namespace fourlane
