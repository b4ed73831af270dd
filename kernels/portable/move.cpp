#include "kernels/portable/move.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "kernels/portable/fill.h"
#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

using Bytes = Vector<int8_t>;

// Copies from `Size` up to twice as many bytes, in two pieces that may overlap.
template <size_t Size>
void copy_ends(const std::byte* from, std::byte* to, size_t count) {
  std::memcpy(to, from, Size);
  std::memcpy(to + count - Size, from + count - Size, Size);
}

// Stands for an item's size where that is not known when compiling.
constexpr size_t any_size = 0;

template <size_t Size>
void copy_item(const std::byte* from, std::byte* to, size_t size) {
  if constexpr (Size == any_size) {
    copy_bytes(from, to, size);
  } else {
    std::memcpy(to, from, Size);
  }
}

// Calls body<Size>(size), with a constant where the size is that of an element.
template <class Body>
auto by_size(size_t size, Body body) {
  switch (size) {
    case 1: return body.template operator()<1>(1);
    case 2: return body.template operator()<2>(2);
    case 4: return body.template operator()<4>(4);
    case 8: return body.template operator()<8>(8);
    default: return body.template operator()<any_size>(size);
  }
}

template <size_t Size>
[[gnu::noinline]] void copy_tile(const MatrixCopy& given) {
  // A store of bytes could change `given`, for all that the compiler knows.
  const MatrixCopy tile = given;
  for (size_t row = 0; row < tile.rows; ++row) {
    const std::byte* from = tile.from.at(row, 0);
    std::byte* to = tile.to.at(row, 0);
    const auto copy_next = [&] {
      copy_item<Size>(from, to, tile.item_size);
      from += tile.from.column_stride;
      to += tile.to.column_stride;
    };
    size_t left = tile.columns;
    for (; Size != any_size && left >= 4; left -= 4) {
      for (size_t i = 0; i < 4; ++i) copy_next();
    }
    for (; left > 0; --left) copy_next();
  }
}

enum class Half : uint8_t { low, high };

// Takes items in turn from one half of `a` and the same half of `b`.
template <size_t Size, Half Part>
Bytes zip(Bytes a, Bytes b) {
  return [&]<size_t... Byte>(std::index_sequence<Byte...>) {
    constexpr auto source = [](size_t byte) {
      const size_t item = byte / Size;
      return static_cast<int>(item % 2 * vector_bytes + (Part == Half::high ? 8 : 0) +
                              item / 2 * Size + byte % Size);
    };
#ifdef __wasm_simd128__
    // LLVM would merge plain shuffles into ones for which V8 has no single instruction.
    return __builtin_wasm_shuffle_i8x16(a, b, source(Byte)...);
#else
    return __builtin_shufflevector(a, b, source(Byte)...);
#endif
  }(std::make_index_sequence<vector_bytes>());
}

constexpr size_t block_side = 4;

// The integer that holds one side of a block, for items of 1 or 2 bytes.
template <size_t Size>
using Side = std::conditional_t<Size == 1, uint32_t, uint64_t>;

template <size_t Size>
Bytes load_side(const std::byte* from) {
  if constexpr (Size == 4) {
    return load<int8_t>(from);
  } else {
    Side<Size> side;
    std::memcpy(&side, from, sizeof(side));
    return reinterpret_cast<Bytes>(Vector<Side<Size>>{side});
  }
}

// Stores row `Row` of the block whose columns are given.
template <size_t Size, size_t Row>
void store_side(const Bytes (&columns)[block_side], std::byte* to) {
  constexpr size_t offset = Row * block_side * Size;
  constexpr Half outer = offset < 2 * vector_bytes ? Half::low : Half::high;
  constexpr Half inner = offset / vector_bytes % 2 == 0 ? Half::low : Half::high;
  const Bytes rows = zip<2 * Size, inner>(zip<Size, outer>(columns[0], columns[1]),
                                          zip<Size, outer>(columns[2], columns[3]));
  if constexpr (Size == 4) {
    store(to, rows);
  } else {
    store(to, reinterpret_cast<Vector<Side<Size>>>(rows)[Row % lanes_of<Side<Size>>]);
  }
}

struct BlockLoop {
  size_t count;
  ptrdiff_t from_step, to_step;
};

// Each side of the tile is 2, 3 or a multiple of 4. Even so, 4 adjacent items are read for each
// column and written for each row, so a short side spills into the next column or row.
template <size_t Size>
[[gnu::noinline]] void transpose_tile(const MatrixCopy& given) {
  const MatrixCopy tile = given;
  const ptrdiff_t from_stride = tile.from.column_stride;
  const ptrdiff_t to_stride = tile.to.row_stride;
  const ptrdiff_t third = tile.columns > 2 ? 2 * from_stride : 0;
  const ptrdiff_t fourth = tile.columns > 3 ? 3 * from_stride : 0;
  constexpr ptrdiff_t side_bytes = block_side * Size;
  BlockLoop outer{(tile.rows + 3) / block_side, side_bytes, 4 * to_stride};
  BlockLoop inner{(tile.columns + 3) / block_side, 4 * from_stride, side_bytes};
  if (inner.count <= 2) std::swap(inner, outer);
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(outer.count); ++i) {
    const std::byte* from = tile.from.first + i * outer.from_step;
    std::byte* to = tile.to.first + i * outer.to_step;
    for (size_t left = inner.count; left > 0; --left) {
      const Bytes columns[] = {load_side<Size>(from), load_side<Size>(from + from_stride),
                               load_side<Size>(from + third), load_side<Size>(from + fourth)};
      store_side<Size, 0>(columns, to);
      store_side<Size, 1>(columns, to + to_stride);
      if (tile.rows > 2) store_side<Size, 2>(columns, to + 2 * to_stride);
      if (tile.rows > 3) store_side<Size, 3>(columns, to + 3 * to_stride);
      from += inner.from_step;
      to += inner.to_step;
    }
  }
}

[[gnu::noinline]] MatrixCopy part_of(const MatrixCopy& copy, size_t row, size_t column, size_t rows,
                                     size_t columns) {
  return {.item_size = copy.item_size,
          .rows = std::min(rows, copy.rows - row),
          .columns = std::min(columns, copy.columns - column),
          .from = {copy.from.at(row, column), copy.from.row_stride, copy.from.column_stride},
          .to = {copy.to.at(row, column), copy.to.row_stride, copy.to.column_stride}};
}

using TileKernel = void(const MatrixCopy&);

TileKernel* plain_kernel(size_t item_size) {
  return by_size(item_size, []<size_t Size>(size_t) { return &copy_tile<Size>; });
}

// Where either matrix runs across the rows, a tile is small enough that its cache lines last until
// they have been used whole.
[[gnu::noinline]] void for_each_tile(const MatrixCopy& copy, TileKernel* work) {
  constexpr size_t side = 32;
  constexpr size_t long_side = 256;
  const bool crosses = std::abs(copy.from.row_stride) < std::abs(copy.from.column_stride) ||
                       copy.to.row_stride < copy.to.column_stride;
  const size_t rows = copy.columns < side ? long_side : side;
  const size_t columns = !crosses ? copy.columns : copy.rows < side ? long_side : side;
  for (size_t row = 0; row < copy.rows; row += rows) {
    for (size_t column = 0; column < copy.columns; column += columns)
      work(part_of(copy, row, column, rows, columns));
  }
}

[[gnu::noinline]] void copy_one_by_one(MatrixCopy copy) {
  // A short inner loop would cost more than its items.
  if (copy.columns < 8 && copy.columns < copy.rows && copy.item_size < vector_bytes) {
    std::swap(copy.rows, copy.columns);
    std::swap(copy.from.row_stride, copy.from.column_stride);
    std::swap(copy.to.row_stride, copy.to.column_stride);
  }
  for_each_tile(copy, plain_kernel(copy.item_size));
}

void transpose(const MatrixCopy& copy) {
  const auto size = static_cast<ptrdiff_t>(copy.item_size);
  size_t rows = copy.rows / block_side * block_side;
  size_t columns = copy.columns / block_side * block_side;
  // Pixels of 2 or 3 channels may spill into the next, if there is one and no gap lies between.
  if (rows == 0 && copy.from.column_stride == size * static_cast<ptrdiff_t>(copy.rows)) {
    rows = copy.rows;
    columns = (copy.columns - 1) / block_side * block_side;
  } else if (columns == 0 && copy.to.row_stride == size * static_cast<ptrdiff_t>(copy.columns)) {
    columns = copy.columns;
    rows = (copy.rows - 1) / block_side * block_side;
  }
  for_each_tile(part_of(copy, 0, 0, rows, columns), size == 1   ? transpose_tile<1>
                                                    : size == 2 ? transpose_tile<2>
                                                                : transpose_tile<4>);
  if (rows < copy.rows) copy_one_by_one(part_of(copy, rows, 0, copy.rows, columns));
  if (columns < copy.columns) copy_one_by_one(part_of(copy, 0, columns, copy.rows, copy.columns));
}

// As fill(), for an item of any size. Each copy doubles what is written, until that fills some
// pages.
void repeat(const std::byte* item, size_t size, std::byte* to, size_t count) {
  constexpr size_t cached_bytes = 8192;
  const size_t total = count * size;
  copy_bytes(item, to, size);
  for (size_t done = size, run = size; done < total; done += run) {
    run = std::min(done < cached_bytes ? done : run, total - done);
    copy_bytes(to, to + done, run);
  }
}

}  // namespace

[[gnu::noinline]] void copy_bytes(const std::byte* from, std::byte* to, size_t count) {
  if (count >= long_run) {
    std::memcpy(to, from, count);
  } else if (count >= vector_bytes) {
    for (; count > 2 * vector_bytes; count -= 2 * vector_bytes) {
      copy_ends<vector_bytes>(from, to, 2 * vector_bytes);
      from += 2 * vector_bytes;
      to += 2 * vector_bytes;
    }
    const size_t back = count < vector_bytes ? vector_bytes - count : 0;
    copy_ends<vector_bytes>(from - back, to - back, count + back);
  } else if (count >= 8) {
    copy_ends<8>(from, to, count);
  } else if (count >= 4) {
    copy_ends<4>(from, to, count);
  } else if (count >= 2) {
    copy_ends<2>(from, to, count);
  } else if (count == 1) {
    *to = *from;
  }
}

void copy_items(const MatrixCopy& copy) {
  const size_t size = copy.item_size;
  const auto is_adjacent = [&](ptrdiff_t stride) { return stride == static_cast<ptrdiff_t>(size); };
  const bool writes_rows = is_adjacent(copy.to.column_stride);
  const bool is_element = size <= sizeof(uint64_t) && std::has_single_bit(size);
  constexpr size_t few_items = 64;
  if (writes_rows && is_adjacent(copy.from.column_stride)) {
    for (size_t row = 0; row < copy.rows; ++row)
      copy_bytes(copy.from.at(row, 0), copy.to.at(row, 0), copy.columns * size);
  } else if (writes_rows && copy.from.column_stride == 0 && copy.columns >= 8) {
    const auto write_row = is_element ? fill : repeat;
    for (size_t row = 0; row < copy.rows; ++row)
      write_row(copy.from.at(row, 0), size, copy.to.at(row, 0), copy.columns);
  } else if (copy.rows * copy.columns <= few_items) {
    plain_kernel(size)(copy);
  } else if (writes_rows && is_element && size <= 4 && is_adjacent(copy.from.row_stride) &&
             copy.rows > 1 && copy.columns > 1) {
    transpose(copy);
  } else {
    copy_one_by_one(copy);
  }
}

void gather_items(const ItemGather& gather, size_t first, size_t last) {
  const size_t line_bytes = gather.length * gather.item_size;
  const uint32_t* const positions = gather.positions;
  const size_t count = gather.count;
  const std::byte* from = gather.from + first / count * line_bytes;
  std::byte* to = gather.to + first * gather.item_size;
  size_t i = first % count;
  by_size(gather.item_size, [&]<size_t Size>(size_t size) {
    for (size_t left = last - first; left > 0; i = 0, from += line_bytes) {
      const size_t end = std::min(count, i + left);
      left -= end - i;
      for (; i < end; ++i, to += size) copy_item<Size>(from + positions[i] * size, to, size);
    }
  });
}

void scatter_items(size_t item_size, const std::byte* from, const uint32_t* positions, size_t count,
                   std::byte* to) {
  by_size(item_size, [&]<size_t Size>(size_t size) {
    for (size_t i = 0; i < count; ++i)
      copy_item<Size>(from + i * size, to + positions[i] * size, size);
  });
}

}  // namespace fourlane::kernels::portable
