// How a sequence lies in one flat tensor, so that branches and loops pass it on like any other.
#pragma once

#include <algorithm>

#include "base/shape.h"

namespace fourlane {

// One tensor of a sequence. Its elements follow it.
struct alignas(8) SequencePart {
  Shape shape;
  size_t bytes;

  // What a part takes, with elements of `bytes`.
  static uint64_t footprint(size_t bytes) {
    return sizeof(SequencePart) + (uint64_t{bytes} + 7) / 8 * 8;
  }
  const std::byte* elements() const { return reinterpret_cast<const std::byte*>(this + 1); }
};

// What a sequence can hold before it has to move.
struct SequenceRoom {
  uint64_t slots = 0;
  // The footprints of the parts.
  uint64_t part_bytes = 0;

  // The size of the flat tensor, which is a multiple of 8.
  uint64_t bytes() const;
};

// The start of the flat tensor. A table of slots follows, in which a run of adjacent slots holds
// the offsets of the parts in their order. Then come the parts, in the order that they were added.
// So inserting or erasing moves no other part, and at either end it moves no offsets either.
// All zeros are an empty sequence without room.
class alignas(8) FlatSequence {
 public:
  // An empty sequence, at the start of room.bytes() bytes.
  explicit FlatSequence(SequenceRoom room);

  size_t length() const { return length_; }
  const SequencePart& operator[](size_t position) const;
  // Copying this many bytes copies the sequence.
  size_t used_bytes() const { return std::max(end_, sizeof(FlatSequence)); }

  // Whether insert() may be called for elements of `bytes`.
  bool has_room_for(size_t bytes) const;
  // Room for the parts and such a new one, with enough to spare that moves get ever rarer.
  SequenceRoom larger_room(size_t bytes) const;

  // These two return the place for the elements. append() is for a new sequence, and needs no
  // slots to spare.
  std::byte* append(const Shape& shape, size_t bytes);
  std::byte* insert(size_t position, const Shape& shape, size_t bytes);
  // The part's memory stays unused until the sequence moves.
  void erase(size_t position);

 private:
  size_t* slots() { return reinterpret_cast<size_t*>(this + 1); }
  const size_t* slots() const { return reinterpret_cast<const size_t*>(this + 1); }
  void move_offsets(size_t from, size_t to, size_t count);
  std::byte* add_part(size_t position, const Shape& shape, size_t bytes);

  size_t capacity_;
  size_t slot_count_;
  size_t first_slot_ = 0;
  size_t length_ = 0;
  // The offset of the next part.
  size_t end_;
  // The footprints of the parts that have not been erased.
  size_t part_bytes_ = 0;
};

}  // namespace fourlane
