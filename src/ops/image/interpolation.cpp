#include "ops/image/interpolation.h"

#include <algorithm>

#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;

// Threads share out tiles of the first mix's planes and positions.
struct TiledMix {
  portable::Mix first, second;
  portable::MixKernel *first_kernel, *second_kernel;
  size_t tile_planes, tile_positions;
  // The sizes of an element.
  size_t x_bytes, y_bytes;
  // `between` has a tile for each thread, if there is a second mix.
  Address x, y, between;

  void mix_tile(const StepContext& context, size_t plane, size_t position, size_t thread) const {
    portable::Mix tile = first;
    tile.planes = std::min(tile_planes, first.planes - plane);
    tile.positions = std::min(tile_positions, first.positions - position);
    tile.counts += position;
    tile.rows += position * first.most_taps;
    tile.weights += position * first.most_taps;
    const std::byte* const from = context.at<std::byte>(x) + plane * first.x_plane_stride * x_bytes;
    const size_t row_length = second_kernel != nullptr ? second.y_plane_stride : first.width;
    std::byte* const to =
        context.at<std::byte>(y) + (plane * first.positions + position) * row_length * y_bytes;
    if (second_kernel == nullptr) return first_kernel(tile, from, to);
    std::byte* const rows =
        context.at<std::byte>(between) + thread * tile_positions * first.width * y_bytes;
    first_kernel(tile, from, rows);
    portable::Mix rest = second;
    rest.planes = tile.positions;
    second_kernel(rest, rows, to);
  }

  void operator()(const StepContext& context) const {
    const size_t along = (first.positions - 1) / tile_positions + 1;
    const uint64_t cost = uint64_t{std::min(tile_planes, first.planes)} * tile_positions *
                          first.width * first.most_taps;
    context.split(((first.planes - 1) / tile_planes + 1) * along, cost,
                  [&](size_t begin, size_t end, size_t thread) {
                    for (size_t i = begin; i < end; ++i)
                      mix_tile(context, i / along * tile_planes, i % along * tile_positions,
                               thread);
                  });
  }
};

}  // namespace

DataType working_type(DataType type) {
  return type == DataType::float32 || size_of(type) < sizeof(float) ? DataType::float32
                                                                    : DataType::float64;
}

Operand from_working_type(Planning& p, const Operand& y, DataType type) {
  if (!is_floating(type)) emit_unary(p, kernels::Unary::round, y, y);
  // Wider integers saturate as they are converted.
  if (!is_floating(type) && size_of(type) < sizeof(int32_t)) emit_saturation(p, y, type);
  return converted(p, y, type);
}

void emit_mix(Planning& p, const Operand& x, const Operand& y, portable::Mix first,
              const portable::Mix& second) {
  const bool has_second = second.positions > 0;
  const bool is_double = y.type == DataType::float64;
  if (x.type == DataType::int8) first.sign_bit = 0x80;
  // Rows for the second mix come in fours, to fill its lanes.
  const size_t tile_positions = std::min(first.positions, (256 / first.width + 1) * 4);
  p.step(TiledMix{
      .first = first,
      .second = second,
      .first_kernel =
          size_of(x.type) == 1 ? portable::mix_byte_rows : portable::mix_kernel(first, is_double),
      .second_kernel = has_second ? portable::mix_kernel(second, is_double) : nullptr,
      .tile_planes = has_second ? size_t{1} : 16,
      .tile_positions = tile_positions,
      .x_bytes = size_of(x.type),
      .y_bytes = size_of(y.type),
      .x = x.address,
      .y = y.address,
      .between =
          p.scratch(y.type, {has_second ? p.threads() : 0, tile_positions, first.width}).address});
}

}  // namespace fourlane
