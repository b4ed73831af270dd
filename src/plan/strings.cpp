#include "plan/strings.h"

namespace fourlane {

StringRef new_string(BumpAllocator& memory, std::string_view start, std::string_view end) {
  const uint64_t size = uint64_t{start.size()} + end.size();
  if (size == 0) return {};
  std::byte* const room = memory.allocate(StringRef::room_for(size));
  start.copy(StringRef::text_in(room), start.size());
  end.copy(StringRef::text_in(room) + start.size(), end.size());
  return StringRef::at(room, static_cast<size_t>(size));
}

}  // namespace fourlane
