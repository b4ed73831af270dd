#include "kernels/portable/reduce.h"

#include <algorithm>

#include "kernels/portable/fill.h"
#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

using enum Reduction;
using Bytes = Vector<uint8_t>;

// How much is worked on at a time, so that it stays in the L1 cache.
constexpr size_t tile_bytes = 4096;

// Folds each column of `count` matrices, which lie `spacing` apart, into a total. The totals of a
// matrix are one row, and lie `stride` apart, as its rows do. Only the first `extent` of each row
// is folded. All of those count bytes. The bits of `flip` are flipped in every 8 bytes that it
// computes with.
using Fold = void(const std::byte* x, size_t count, size_t spacing, size_t rows, size_t stride,
                  size_t extent, uint64_t flip, std::byte* totals);

template <class Element, Reduction Kind>
Vector<Element> combine(Vector<Element> a, Vector<Element> b) {
  if constexpr (Kind == sum) {
    return a + b;
  } else if constexpr (Kind == product) {
    return a * b;
  } else {
    // All bits set are a NaN too.
    const auto is_nan = b != b;  // NOLINT(misc-redundant-expression)
    return reinterpret_cast<Vector<Element>>(reinterpret_cast<Bytes>(a < b ? b : a) |
                                             reinterpret_cast<Bytes>(is_nan));
  }
}

// `Step` is the size of a vector or of an element. A single element is computed in a vector too,
// which needs no branch.
template <class Element, Reduction Kind, size_t Step>
void fold(const std::byte* x, size_t count, size_t spacing, size_t rows, size_t stride,
          size_t extent, uint64_t flip, std::byte* totals) {
  const auto flips = splat(flip);
  const auto flipped = [&](Vector<Element> a) {
    return reinterpret_cast<Vector<Element>>(reinterpret_cast<Vector<uint64_t>>(a) ^ flips);
  };
  const auto read = [&](const std::byte* from) {
    return flipped(Step == vector_bytes ? load<Element>(from)
                                        : splat(*reinterpret_cast<const Element*>(from)));
  };
  constexpr auto join = combine<Element, Kind>;
  for (size_t matrix = 0; matrix < count; ++matrix) {
    for (size_t column = 0; column < extent; column += Step) {
      std::byte* const place = totals + matrix * stride + column;
      Vector<Element> total = read(place);
      size_t at = matrix * spacing + column;
      size_t left = rows;
      // Only one of these four operations waits for the total.
      for (; left >= 4; left -= 4, at += 4 * stride) {
        total = join(total, join(join(read(x + at), read(x + at + stride)),
                                 join(read(x + at + 2 * stride), read(x + at + 3 * stride))));
      }
      for (; left > 0; --left, at += stride) total = join(total, read(x + at));
      if constexpr (Step == vector_bytes) {
        store(place, flipped(total));
      } else {
        *reinterpret_cast<Element*>(place) = flipped(total)[0];
      }
    }
  }
}

struct Folds {
  Fold *of_vectors, *of_elements;
};

template <class Element, Reduction Kind>
constexpr Folds folds_of{fold<Element, Kind, vector_bytes>, fold<Element, Kind, sizeof(Element)>};

// For integers of 4 and 8 bytes and for reals of 4 and 8.
constexpr Folds sums[] = {
    folds_of<uint32_t, sum>, folds_of<uint64_t, sum>, {}, folds_of<double, sum>};
constexpr Folds products[] = {folds_of<uint32_t, product>, folds_of<uint64_t, product>,
                              folds_of<float, product>, folds_of<double, product>};
constexpr Folds maxima[] = {folds_of<int32_t, max>, folds_of<int64_t, max>, folds_of<float, max>,
                            folds_of<double, max>};

// The bits whose flipping makes a maximum of signed elements out of any maximum or minimum.
uint64_t order_flip(const Reduce& op) {
  const uint64_t signs = op.width == 1   ? 0x8080808080808080
                         : op.width == 4 ? 0x8000000080000000
                                         : 0x8000000000000000;
  const uint64_t reversal = op.is_real ? signs : UINT64_MAX;
  return (op.reduction == min ? reversal : 0) ^ (op.is_real || op.is_signed ? 0 : signs);
}

// A Fold for whole rows, which takes vectors as far as they fit. It walks down the columns, so it
// takes only as many rows at a time as stay in the cache.
[[gnu::noinline]] void fold_rows(const Reduce& op, const std::byte* x, size_t count, size_t spacing,
                                 size_t rows, size_t stride, std::byte* totals) {
  const bool is_extreme = op.reduction == max || op.reduction == min;
  const Folds* const by_type = is_extreme ? maxima : op.reduction == product ? products : sums;
  const Folds& folds =
      op.width == 1 ? folds_of<int8_t, max> : by_type[(op.is_real ? 2 : 0) + op.width / 8];
  const uint64_t flip = is_extreme ? order_flip(op) : 0;
  const size_t rest = stride % vector_bytes;
  const size_t whole = stride - rest;
  const size_t rows_per_pass = std::max<size_t>(8, tile_bytes / stride);
  for (size_t first = 0; first < rows; first += rows_per_pass) {
    const size_t taken = std::min(rows_per_pass, rows - first);
    const std::byte* const from = x + first * stride;
    if (whole > 0) folds.of_vectors(from, count, spacing, taken, stride, whole, flip, totals);
    if (rest > 0)
      folds.of_elements(from + whole, count, spacing, taken, stride, rest, flip, totals + whole);
  }
}

}  // namespace

void reduce(const Reduce& op, const AxisView& view, const std::byte* x, std::byte* y) {
  const auto [outer, length, inner] = view;
  if (inner == 0) return;
  const auto* const identity = reinterpret_cast<const std::byte*>(&op.identity);
  const size_t lanes = vector_bytes / op.width;
  const size_t row = inner * op.width;
  const size_t matrix = length * row;
  // Narrow rows that do not fill their vectors are joined, `lanes` at a time, into rows that do.
  // That leaves `lanes` partial results for each column.
  const size_t joined =
      inner % lanes != 0 && inner < 64 && length >= 2 * lanes ? length / lanes : 0;
  const size_t joined_row = inner * vector_bytes;
  const size_t per_tile = std::max<size_t>(1, tile_bytes / joined_row);
  for (size_t first = 0; first < outer; first += per_tile) {
    const size_t count = std::min(per_tile, outer - first);
    const std::byte* const terms = x + first * matrix;
    std::byte* const totals = y + first * row;
    fill(identity, op.width, totals, count * inner);
    if (joined > 0) {
      alignas(vector_bytes) std::byte partial[tile_bytes];
      fill(identity, op.width, partial, count * inner * lanes);
      fold_rows(op, terms, count, matrix, joined, joined_row, partial);
      fold_rows(op, partial, count, joined_row, lanes, row, totals);
    }
    fold_rows(op, terms + joined * joined_row, count, matrix, length - joined * lanes, row, totals);
  }
}

}  // namespace fourlane::kernels::portable
