#pragma once

#include <bit>

#include "graph/graph.h"

namespace fourlane::onnx {

// Numbers distinct ids from 0, in the order in which they are added.
class IdTable {
 public:
  static constexpr uint32_t absent = UINT32_MAX;

  // No more than `capacity` distinct ids may be added.
  explicit IdTable(size_t capacity) : slots_(std::bit_ceil(capacity + capacity / 2 + 1), absent) {}

  const Integers& ids() const { return ids_; }

  // The number of this id, or `absent`.
  uint32_t& find(int64_t id) {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const uint64_t hash = static_cast<uint64_t>(id) * golden_ratio >> 32;
    for (auto slot = static_cast<size_t>(hash * slots_.size() >> 32);; ++slot) {
      uint32_t& number = slots_[slot & (slots_.size() - 1)];
      if (number == absent || ids_[number] == id) return number;
    }
  }

  // The number of this id, which is the next one if the id is new.
  uint32_t add(int64_t id) {
    uint32_t& number = find(id);
    if (number == absent) {
      number = static_cast<uint32_t>(ids_.size());
      ids_.push_back(id);
    }
    return number;
  }

 private:
  std::vector<uint32_t> slots_;
  Integers ids_;
};

}  // namespace fourlane::onnx
