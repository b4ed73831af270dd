#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fourlane {

// Numbers distinct texts from 1, in the order in which they are added.
class StringTable {
 public:
  size_t size() const { return texts_.size(); }
  const std::string& text(uint32_t number) const { return texts_[number - 1]; }
  // 0 if it has not been added.
  uint32_t find(std::string_view text) const { return size() > 0 ? slots_[slot_of(text)] : 0; }
  uint32_t add(std::string_view added);

 private:
  // The slot of this text, or the empty one where it belongs.
  size_t slot_of(std::string_view wanted) const;

  std::vector<std::string> texts_;
  // A hash table of their numbers. Its size is a power of 2, and it is at most half full.
  std::vector<uint32_t> slots_;
};

}  // namespace fourlane
