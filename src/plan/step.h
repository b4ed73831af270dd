// What planning leaves behind: steps, and the addresses that they work on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.h"
#include "base/thread_pool.h"

namespace fourlane {

namespace kernels {
struct KernelSet;
}

// A place in memory that stays meaningful when the arena or an input moves. The default is null.
struct Address {
  // A constant's offset is its pointer. Input i of the graph has the space first_input + i.
  enum Space : uint8_t { constant, arena, first_input };

  uint32_t space = constant;
  uintptr_t offset = 0;

  static Address of(const void* pointer) {
    return {constant, reinterpret_cast<uintptr_t>(pointer)};
  }
  Address operator+(size_t bytes) const { return {space, offset + bytes}; }
};

// What a step reports instead of throwing. `pattern` is null if all went well.
struct Fault {
  ErrorCode code = ErrorCode::bad_index;
  const char* pattern = nullptr;  // With up to two "{}".
  int64_t first = 0;
  int64_t second = 0;
};

// A step's view of the run.
struct StepContext {
  const kernels::KernelSet& kernels;
  const uintptr_t* spaces;
  // Counts the runs, so that random operators draw anew in each.
  uint64_t run_number = 0;
  // Null for one thread.
  ThreadPool* pool = nullptr;
  Fault fault = {};

  size_t threads() const { return pool != nullptr ? pool->size() : 1; }

  // Calls work(first, last, thread) for ranges that cover `count` items, on several threads if that
  // pays. An item takes about as long as `cost` elements of a simple pass. The results must not
  // depend on the ranges.
  template <class Work>
  void split(size_t count, uint64_t cost, const Work& work) const {
    split_ranges(count, cost, &work,
                 [](const void* closure, size_t first, size_t last, size_t thread) {
                   (*static_cast<const Work*>(closure))(first, last, thread);
                 });
  }
  using RangeTask = void(const void* closure, size_t first, size_t last, size_t thread);
  void split_ranges(size_t count, uint64_t cost, const void* closure, RangeTask* task) const;

  template <class Element = float>
  Element* at(Address address) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<Element*>(spaces[address.space] + address.offset);
  }

  // The float at `index` from `address`, or null if that is null.
  float* optional(Address address, size_t index) const {
    float* const start = at(address);
    return start != nullptr ? start + index : nullptr;
  }
};

struct Location;

struct Step {
  void (*run)(const void* parameters, StepContext&);
  const void* parameters;
  // Null unless the step can fault.
  const Location* location;
};

// An error whose message already names its node.
struct LocatedError : Error {
  using Error::Error;
};

// Runs the steps in order, and throws at the first fault.
void run_steps(std::span<const Step> steps, StepContext context);

// As run_steps(), for steps whose addresses are all constants.
void run_constant_steps(std::span<const Step> steps, const kernels::KernelSet& kernels);

}  // namespace fourlane
