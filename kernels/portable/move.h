// Moves items: runs of bytes of any size and alignment, such as an element or a short row.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// In wasm, memcpy() and memset() are calls out of the module, which pay only from this many bytes.
inline constexpr size_t long_run = 512;

// As memcpy(), but also quick for a few bytes.
void copy_bytes(const std::byte* from, std::byte* to, size_t count);

// Where the items of a matrix lie. The strides count bytes, and may be 0 or negative.
template <class Byte>
struct Items {
  Byte* first;
  ptrdiff_t row_stride, column_stride;

  Byte* at(size_t row, size_t column) const {
    return first + static_cast<ptrdiff_t>(row) * row_stride +
           static_cast<ptrdiff_t>(column) * column_stride;
  }
};

struct MatrixCopy {
  size_t item_size, rows, columns;
  Items<const std::byte> from;
  Items<std::byte> to;
};

// No item of the source may overlap one of the target. A transpose is quickest if the source's
// items are adjacent from row to row, and the target's from column to column.
void copy_items(const MatrixCopy& copy);

// to[line, i] = from[line, positions[i]], where `from` has `length` items in a line, and `to` has
// `count`. Writes only the items of `to` from `first` up to `last`.
struct ItemGather {
  size_t item_size, length, count;
  const std::byte* from;
  const uint32_t* positions;
  std::byte* to;
};
void gather_items(const ItemGather& gather, size_t first, size_t last);

// to[positions[i]] = from[i], in the order of i.
void scatter_items(size_t item_size, const std::byte* from, const uint32_t* positions, size_t count,
                   std::byte* to);

}  // namespace fourlane::kernels::portable
