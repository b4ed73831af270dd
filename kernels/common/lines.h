// Passes along one axis of a tensor, written once for both ways that the axis can lie.
//
// A line is the elements that differ only along the axis. If the axis is the last, a line is a
// Row, and a vector holds a piece of it. Otherwise a Strip of neighbouring lines is taken together,
// and each lane of a vector belongs to another line, so nothing needs transposing.
#pragma once

#include "kernels/common/rows.h"

namespace fourlane::kernels::FOURLANE_TARGET {

// Where one vector of a pass lies.
struct Place {
  size_t offset;        // In the tensor, from the first element of the lines.
  size_t dense_offset;  // In a buffer that holds these lines alone.
  size_t line;          // Of its first lane, among these lines.
  size_t count;         // Of the lanes in use.
};

inline Floats load(const float* tensor, Place at) { return load(tensor + at.offset, at.count); }
inline void store(float* tensor, Place at, Floats a) { store(tensor + at.offset, a, at.count); }

class Row {
 public:
  // A number for each line.
  struct PerLine {
    Floats all;

    Floats operator[](Place /*at*/) const { return all; }
    template <class Function>
    PerLine map(Function function) const {
      return {function(all)};
    }
    template <class Function>
    PerLine map(const PerLine& other, Function function) const {
      return {function(all, other.all)};
    }
    void store_to(float* to) const { *to = first_lane(all); }
  };

  // Counts, for each line, the elements for which a mask holds.
  class Counter {
   public:
    explicit Counter(const Row& /*lines*/) {}

    void count(Place at, Mask holds) {
      if (at.count < lanes) holds = holds & first_lanes(at.count);
      counts_ = counts_ - bits(holds);
    }
    PerLine totals() const { return {sum_of_lanes(to_floats(counts_))}; }

   private:
    Ints counts_ = 0;
  };

  explicit Row(size_t length) : length_(length) {}

  // The number of lines.
  static size_t width() { return 1; }
  static PerLine per_line(const float* values) { return {*values}; }

  template <class Body>
  void each(Body body) const {
    for_each_vector_unrolled(length_, [&](size_t i, size_t n) { body(Place{i, i, 0, n}); });
  }

  // The maximum may miss a NaN.
  template <class Term>
  PerLine max(Term term) const {
    return {fold_row(
        length_, -infinity, [&](size_t i, size_t n) { return term(Place{i, i, 0, n}); },
        [](Floats a, Floats b) { return FOURLANE_TARGET::max(a, b); })};
  }

  template <class Term>
  PerLine sum(Term term) const {
    return {static_cast<float>(
        sum_row(length_, [&](size_t i, size_t n) { return term(Place{i, i, 0, n}); }))};
  }

 private:
  size_t length_;
};

class Strip {
 public:
  struct PerLine {
    size_t width;
    float each[max_strip_width];

    Floats operator[](Place at) const { return load(each + at.line); }
    template <class Function>
    PerLine map(Function function) const {
      return map(*this, [&](Floats a, Floats /*same*/) { return function(a); });
    }
    template <class Function>
    PerLine map(const PerLine& other, Function function) const {
      PerLine result;
      result.width = width;
      for (size_t i = 0; i < width; i += lanes) {
        store(result.each + i, function(load(each + i), load(other.each + i)));
      }
      return result;
    }
    void store_to(float* to) const { std::copy_n(each, width, to); }
  };

  class Counter {
   public:
    explicit Counter(const Strip& lines) : counts_(lines.filled(0)) {}

    void count(Place at, Mask holds) {
      store(counts_.each + at.line, from_bits(bits(counts_[at]) - bits(holds)));
    }
    PerLine totals() const {
      return counts_.map([](Floats counts) { return to_floats(bits(counts)); });
    }

   private:
    PerLine counts_;  // As the bits of integers.
  };

  Strip(size_t length, size_t stride, size_t width)
      : length_(length), stride_(stride), width_(width) {}

  size_t width() const { return width_; }
  PerLine per_line(const float* values) const {
    PerLine result = filled(0);
    std::copy_n(values, width_, result.each);
    return result;
  }

  template <class Body>
  void each(Body body) const {
    for (size_t row = 0; row < length_; ++row) {
      for_each_vector(width_, [&](size_t i, size_t n) { body(place(row, i, n)); });
    }
  }

  template <class Term>
  PerLine max(Term term) const {
    PerLine peaks = filled(-infinity);
    each([&](Place at) { store(peaks.each + at.line, FOURLANE_TARGET::max(peaks[at], term(at))); });
    return peaks;
  }

  template <class Term>
  PerLine sum(Term term) const {
    PerLine sums;
    sums.width = width_;
    sum_columns(length_, width_, 1, sums.each,
                [&](size_t row, size_t i, size_t n) { return term(place(row, i, n)); });
    return sums;
  }

 private:
  Place place(size_t row, size_t line, size_t count) const {
    return {row * stride_ + line, row * width_ + line, line, count};
  }

  PerLine filled(float value) const {
    PerLine result;
    result.width = width_;
    for (size_t i = 0; i < width_; i += lanes) store(result.each + i, value);
    return result;
  }

  size_t length_, stride_, width_;
};

// Calls body(lines, start, first_line) for all the lines of a tensor. `start` is their first
// element, and `first_line` their position in [outer, inner].
template <class Body>
void for_each_lines(const AxisView& view, Body body) {
  if (view.length == 0) return;
  for (size_t outer = 0; outer < view.outer; ++outer) {
    const size_t start = outer * view.length * view.inner;
    if (view.inner == 1) {
      body(Row(view.length), start, outer);
      continue;
    }
    for (size_t i = 0; i < view.inner; i += max_strip_width) {
      body(Strip(view.length, view.inner, std::min(max_strip_width, view.inner - i)), start + i,
           outer * view.inner + i);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
