// Arrays for kernels, which must need no alignment and stay inside what they are given.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace fourlane::test {

// What a float holds until it is written. It is large enough to spoil any result that reads it.
inline constexpr float untouched = 0x1.f4f4f4p117f;

// Bytes between two margins. The destructor fails the test if a margin has been written to, and
// AddressSanitizer also reports reading one.
class GuardedBytes {
 public:
  GuardedBytes(size_t size, size_t misalignment, const void* contents);
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes();

  void* data() const { return start_; }

 private:
  std::vector<unsigned char> block_;
  unsigned char* start_;
  size_t size_;
};

// An array between guards, aligned for one element and no more.
template <class Element = float>
class Guarded {
 public:
  explicit Guarded(size_t count)
      : bytes_(count * sizeof(Element), sizeof(Element), nullptr), count_(count) {}
  explicit Guarded(const std::vector<Element>& values)
      : bytes_(values.size() * sizeof(Element), sizeof(Element), values.data()),
        count_(values.size()) {}

  Element* data() const { return static_cast<Element*>(bytes_.data()); }
  size_t size() const { return count_; }
  Element* begin() const { return data(); }
  Element* end() const { return data() + count_; }
  Element& operator[](size_t i) const { return data()[i]; }

 private:
  GuardedBytes bytes_;
  size_t count_;
};

}  // namespace fourlane::test
