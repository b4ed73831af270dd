#include "ops/control/flat_sequence.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace fourlane {

uint64_t SequenceRoom::bytes() const {
  return sizeof(FlatSequence) + (slots * sizeof(size_t) + 7) / 8 * 8 + part_bytes;
}

FlatSequence::FlatSequence(SequenceRoom room)
    : capacity_(static_cast<size_t>(room.bytes())),
      slot_count_(static_cast<size_t>(room.slots)),
      end_(capacity_ - static_cast<size_t>(room.part_bytes)) {}

const SequencePart& FlatSequence::operator[](size_t position) const {
  const auto* const start = reinterpret_cast<const std::byte*>(this);
  return *reinterpret_cast<const SequencePart*>(start + slots()[first_slot_ + position]);
}

// Half of the slots stay free, so that centring the offsets lasts for many insertions.
bool FlatSequence::has_room_for(size_t bytes) const {
  return length_ < slot_count_ / 2 && SequencePart::footprint(bytes) <= capacity_ - end_;
}

SequenceRoom FlatSequence::larger_room(size_t bytes) const {
  constexpr size_t least_spare = 1024;
  // A small sequence doubles, and a large one grows by a quarter.
  constexpr size_t most_doubled = 4 << 20;
  const size_t spare =
      std::max(std::clamp(part_bytes_, least_spare, most_doubled), part_bytes_ / 4);
  return {.slots = 4 * uint64_t{length_} + 32,
          .part_bytes = SequencePart::footprint(bytes) + part_bytes_ + spare};
}

std::byte* FlatSequence::append(const Shape& shape, size_t bytes) {
  return add_part(length_, shape, bytes);
}

std::byte* FlatSequence::insert(size_t position, const Shape& shape, size_t bytes) {
  if (first_slot_ == 0 || first_slot_ + length_ == slot_count_) {
    const size_t centred = (slot_count_ - length_) / 2;
    move_offsets(first_slot_, centred, length_);
    first_slot_ = centred;
  }
  if (position < length_ / 2) {
    move_offsets(first_slot_, first_slot_ - 1, position);
    --first_slot_;
  } else {
    move_offsets(first_slot_ + position, first_slot_ + position + 1, length_ - position);
  }
  return add_part(position, shape, bytes);
}

void FlatSequence::erase(size_t position) {
  part_bytes_ -= static_cast<size_t>(SequencePart::footprint((*this)[position].bytes));
  --length_;
  if (position < length_ / 2) {
    move_offsets(first_slot_, first_slot_ + 1, position);
    ++first_slot_;
  } else {
    move_offsets(first_slot_ + position + 1, first_slot_ + position, length_ - position);
  }
}

void FlatSequence::move_offsets(size_t from, size_t to, size_t count) {
  if (count > 0) std::memmove(slots() + to, slots() + from, count * sizeof(size_t));
}

std::byte* FlatSequence::add_part(size_t position, const Shape& shape, size_t bytes) {
  std::byte* const part = reinterpret_cast<std::byte*>(this) + end_;
  new (part) SequencePart{shape, bytes};
  slots()[first_slot_ + position] = end_;
  const auto footprint = static_cast<size_t>(SequencePart::footprint(bytes));
  end_ += footprint;
  part_bytes_ += footprint;
  ++length_;
  return part + sizeof(SequencePart);
}

}  // namespace fourlane
