// Looks elements up in a list of keys, for the encoders of ai.onnx.ml. The hash table is the result
// of a node of its own, so that constant folding builds it once.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/common/murmur_hash.h"
#include "plan/planning.h"

namespace fourlane {
namespace {

// Keys of 8 bytes or strings, and the slots that hold their positions.
struct KeyTable {
  DataType type;
  const std::byte* keys;
  // An empty slot holds this too.
  uint32_t key_count;
  // A power of two of them, which are never all in use.
  uint32_t* slots;
  size_t slot_count;

  template <class Element>
  static Element element(const std::byte* list, size_t i) {
    return reinterpret_cast<const Element*>(list)[i];
  }

  size_t first_slot(uint64_t bits) const {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    // Only the high bits of the product depend on all of the key's.
    return static_cast<size_t>((bits * golden_ratio >> 32) * slot_count >> 32);
  }

  // The slot that element `i` of the list has, or would get.
  [[gnu::noinline]] uint32_t& slot_of(const std::byte* list, size_t i) const {
    const auto search = [&](uint64_t bits, auto matches) -> uint32_t& {
      for (size_t slot = first_slot(bits);; ++slot) {
        uint32_t& key = slots[slot & (slot_count - 1)];
        if (key == key_count || matches(key)) return key;
      }
    };
    if (type == DataType::int64) {
      const int64_t number = element<int64_t>(list, i);
      return search(number, [&](size_t key) { return element<int64_t>(keys, key) == number; });
    }
    if (type == DataType::float64) {
      // The sum makes -0 into 0.
      const double number = element<double>(list, i) + 0.0;
      return search(std::isnan(number) ? 1 : std::bit_cast<uint64_t>(number), [&](size_t key) {
        const double other = element<double>(keys, key);
        return other == number || (std::isnan(other) && std::isnan(number));
      });
    }
    const std::string_view text = element<StringRef>(list, i).text();
    return search(murmur_hash(text),
                  [&](size_t key) { return element<StringRef>(keys, key).text() == text; });
  }
};

// Of keys that are equal, the last is found.
void plan_hash_keys(Planning& p) {
  const DataType type = p.input(0).type;
  const auto count = static_cast<uint32_t>(p.input(0).elements());
  const size_t slot_count = std::bit_ceil(checked_size(int64_t{count} * 2 + 256));
  const Address keys = p.input(0).address;
  const Address slots = p.output(0, {slot_count}).address;
  p.step([=](const StepContext& context) {
    const KeyTable table{type, context.at<std::byte>(keys), count, context.at<uint32_t>(slots),
                         slot_count};
    std::fill_n(table.slots, slot_count, count);
    for (uint32_t i = 0; i < count; ++i) table.slot_of(table.keys, i) = i;
  });
}

// An element that is no key gets the number of keys, or with "strict" is an error.
void plan_find_keys(Planning& p) {
  const DataType type = p.input(0).type;
  const size_t count = p.input(0).elements();
  const auto key_count = static_cast<uint32_t>(p.input(1).elements());
  const size_t slot_count = p.input(2).elements();
  const bool is_strict = p.attributes().integer("strict") != 0;
  const Address x = p.input(0).address;
  const Address keys = p.input(1).address;
  const Address slots = p.input(2).address;
  const Address y = p.output(0, p.input(0).shape).address;
  p.step([=](const StepContext& context) -> Fault {
    const KeyTable table{type, context.at<std::byte>(keys), key_count, context.at<uint32_t>(slots),
                         slot_count};
    const std::byte* const list = context.at<std::byte>(x);
    auto* const positions = context.at<int64_t>(y);
    for (size_t i = 0; i < count; ++i) {
      positions[i] = table.slot_of(list, i);
      if (is_strict && positions[i] == key_count) {
        return {ErrorCode::bad_index, "element {} is not among the categories",
                static_cast<int64_t>(i)};
      }
    }
    return {};
  });
}

constexpr TypeSet key_types = only(DataType::int64) | only(DataType::float64) | types::string;

constexpr Operator operators[] = {
    {.name = "fourlane.HashKeys",
     .inputs = "keys:T",
     .outputs = "slots:int32",
     .types = key_types,
     .infer = same_rank,
     .plan = plan_hash_keys},
    {.name = "fourlane.FindKeys",
     .inputs = "x:T keys:T slots:int32",
     .outputs = "positions:int64",
     .types = key_types,
     .attributes = "strict:int",
     .infer = same_rank,
     .plan = plan_find_keys},
};

}  // namespace

FOURLANE_FAMILY(key_operators, operators)

}  // namespace fourlane
