#include "ops/text/string_table.h"

#include "ops/common/murmur_hash.h"

namespace fourlane {

size_t StringTable::slot_of(std::string_view wanted) const {
  for (size_t slot = murmur_hash(wanted);; ++slot) {
    slot &= slots_.size() - 1;
    if (slots_[slot] == 0 || text(slots_[slot]) == wanted) return slot;
  }
}

[[gnu::cold]] uint32_t StringTable::add(std::string_view added) {
  if (2 * size() >= slots_.size()) {
    slots_ = std::vector<uint32_t>(size() > 0 ? 4 * size() : 16);
    for (uint32_t number = 1; number <= size(); ++number) slots_[slot_of(text(number))] = number;
  }
  uint32_t& number = slots_[slot_of(added)];
  if (number == 0) {
    texts_.push_back(std::string(added));
    number = static_cast<uint32_t>(size());
  }
  return number;
}

}  // namespace fourlane
