// The loops that kernels share: over the vectors of a row, and long sums.
#pragma once

#include <algorithm>

#include "kernels/common/math.h"
#include "kernels/kernels.h"

namespace fourlane::kernels::FOURLANE_TARGET {

// Calls body(start, count) for each vector of a row. The count is `lanes` except at the end.
template <class Body>
[[gnu::always_inline]] inline void for_each_vector(size_t length, Body body) {
  size_t i = 0;
  for (; i + lanes <= length; i += lanes) body(i, lanes);
  if (i < length) body(i, length - i);
}

// As for_each_vector(), with four vectors in each iteration. It is for a body so short that the
// loop's own cost would show.
template <class Body>
[[gnu::always_inline]] inline void for_each_vector_unrolled(size_t length, Body body) {
  size_t i = 0;
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    body(i, lanes);
    body(i + lanes, lanes);
    body(i + 2 * lanes, lanes);
    body(i + 3 * lanes, lanes);
  }
  for (; i < length; i += lanes) body(i, std::min(lanes, length - i));
}

inline float sum_of_lanes(Floats a) {
  return first_lane(across_lanes(a, [](Floats p, Floats q) { return p + q; }));
}

// A float32 lane adds at most this many terms before they move to a float64 total, so the error
// of a sum does not grow with its length.
inline constexpr size_t terms_per_chunk = 32;

// Sums term(start, count) over the vectors of a row. Lanes past `count` are ignored.
template <class Term>
[[gnu::always_inline]] inline double sum_row(size_t length, Term term) {
  double total = 0;
  for (size_t i = 0; i < length;) {
    const size_t end = std::min(length, i + 2 * terms_per_chunk * lanes);
    Floats even = 0.0f;
    Floats odd = 0.0f;
    for (; i + 2 * lanes <= end; i += 2 * lanes) {
      even += term(i, lanes);
      odd += term(i + lanes, lanes);
    }
    for (; i < end; i += lanes) {
      const size_t count = std::min(lanes, end - i);
      even += select(first_lanes(count), term(i, count), 0.0f);
    }
    total += sum_of_lanes(even + odd);
  }
  return total;
}

// Folds term(start, count) over the vectors of a row with an associative `combine`, and leaves
// the result in every lane.
template <class Term, class Combine>
[[gnu::always_inline]] inline Floats fold_row(size_t length, float identity, Term term,
                                              Combine combine) {
  Floats partial[4] = {identity, identity, identity, identity};
  size_t i = 0;
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    for (size_t v = 0; v < 4; ++v) partial[v] = combine(partial[v], term(i + v * lanes, lanes));
  }
  Floats result = combine(combine(partial[0], partial[1]), combine(partial[2], partial[3]));
  for (; i + lanes <= length; i += lanes) result = combine(result, term(i, lanes));
  if (const size_t rest = length - i; rest > 0) {
    result = combine(result, select(first_lanes(rest), term(i, rest), identity));
  }
  return across_lanes(result, combine);
}

// Adds the `sums` of the chunk of rows from `first` on to the `totals`. After the last chunk, it
// leaves the results of sum_columns() in `sums`.
[[gnu::noinline]] inline void add_chunk(size_t first, size_t rows, size_t width, double divisor,
                                        float* sums, double* totals) {
  if (rows <= terms_per_chunk) {
    if (divisor == 1) return;
    const Floats each = static_cast<float>(divisor);
    for (size_t i = 0; i < width; i += lanes) store(sums + i, load(sums + i) / each);
    return;
  }
  if (first == 0) std::fill_n(totals, width, 0.0);
  for (size_t i = 0; i < width; ++i) totals[i] += sums[i];
  if (first + terms_per_chunk < rows) return;
  for (size_t i = 0; i < width; ++i) sums[i] = static_cast<float>(totals[i] / divisor);
}

// Writes, for each of `width` <= max_strip_width columns, the sum of term(row, start, count) down
// the rows, divided by `divisor`. `sums` has room for whole vectors.
template <class Term>
void sum_columns(size_t rows, size_t width, double divisor, float* sums, Term term) {
  double totals[max_strip_width];
  for (size_t first = 0; first == 0 || first < rows; first += terms_per_chunk) {
    for (size_t i = 0; i < width; i += lanes) store(sums + i, 0.0f);
    for (size_t row = first; row < std::min(rows, first + terms_per_chunk); ++row) {
      for_each_vector(width, [&](size_t i, size_t count) {
        store(sums + i, load(sums + i) + term(row, i, count));
      });
    }
    add_chunk(first, rows, width, divisor, sums, totals);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
