#include "ops/conv/planar.h"

#include <limits>
#include <numeric>

#include "kernels/portable/fill.h"
#include "kernels/portable/window_rows.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

using kernels::WindowAxis;

size_t divided_up(size_t size, size_t unit) { return (size - 1) / unit + 1; }

// How many of the first `count` positions from `start`, `step` apart, lie before `limit`.
size_t count_before(int64_t limit, int64_t start, size_t step, size_t count) {
  if (limit <= start) return 0;
  return static_cast<size_t>(
      std::min<uint64_t>(count, static_cast<uint64_t>(limit - start - 1) / step + 1));
}

float real(size_t count) { return static_cast<float>(count); }

}  // namespace

PlanarWindows::PlanarWindows(const Planning& p, descriptor::WindowAxes axes, Sliding sliding,
                             size_t inputs, size_t outputs)
    : is_transposed_(sliding == Sliding::transposed),
      inputs_(inputs),
      outputs_(outputs),
      kernel_taps_(Geometry{0, axes}.taps()) {
  // A single column lies in memory as a row does.
  if (axes[2].input == 1 && axes[2].output == 1 && axes[2].kernel == 1) std::swap(axes[1], axes[2]);
  axes_ = axes;
  std::array<size_t, max_spatial_rank> windows{};
  for (size_t i = 0; i < max_spatial_rank; ++i) {
    const WindowAxis& axis = axes[i];
    // The positions that a window reads, and the distance between them.
    size_t places = axis.kernel;
    from_[i] = {static_cast<ptrdiff_t>(0 - axis.pad_begin), axis.input, axis.stride, axis.dilation};
    to_[i] = {0, axis.output, 1, 1, 1, 1};
    windows[i] = axis.output;
    if (is_transposed_) {
      places = (axis.kernel - 1) * axis.dilation / axis.stride + 1;
      const size_t skipped = axis.pad_begin % axis.stride;
      from_[i] = {static_cast<ptrdiff_t>(axis.pad_begin / axis.stride - (places - 1)), axis.input,
                  1, 1};
      to_[i] = {-static_cast<ptrdiff_t>(skipped), axis.output, axis.stride, 1, axis.stride, 1};
      windows[i] = divided_up(skipped + axis.output, axis.stride);
    }
    // A tile is one plane of windows, so each plane that they read is a block.
    from_[i].count = i == 0 ? places : std::min(places, from_[i].step);
    from_[i].extent = (places - 1) / from_[i].count * from_[i].distance + 1;
  }

  // A tile's input should stay in the L1 cache. But neighbouring tiles stage their overlap twice,
  // and memory is read faster in long rows.
  constexpr size_t cached_floats = 6144;
  constexpr size_t long_row = 512;
  size_t wanted =
      std::max(long_row, cached_floats / inputs / from_[0].count / from_[1].count / from_[2].count);
  tiles_[0] = windows[0];
  for (size_t i = max_spatial_rank; i-- > 1;) {
    const size_t overlap = from_[i].extent - 1;
    tiles_[i] = std::max<size_t>(1, std::min(windows[i] / wanted, windows[i] / (overlap + 1) / 4));
    to_[i].extent = divided_up(windows[i], tiles_[i]);
    from_[i].extent = to_[i].extent + overlap;
    wanted = divided_up(wanted, from_[i].extent);
  }
  const size_t run = kernels::planar_run(p.kernels().panel_width);
  results_ = divided_up((to_[1].extent - 1) * from_[2].extent + to_[2].extent, run) * run;
}

bool PlanarWindows::is_faster(const Planning& p, size_t groups, float cycles) const {
  float tile = 0;
  float transposes = 0;
  for (const auto& [side, channels] : {std::pair{&from_, inputs_}, std::pair{&to_, outputs_}}) {
    const auto& [z, y, x] = *side;
    const float row = real(x.extent) * (x.step == 1 ? 0.5f : 1.0f) + 6;
    tile += real(z.count) * real(y.count) * real(x.count) *
            (real(channels) * (real(y.extent) * row + 40) + 100);
    if (channels * groups > 1)
      transposes += real(channels) * real(z.size) * real(y.size) * real(x.size);
  }
  // As a size_t, results_ may have wrapped.
  const float results = std::max(real(results_), real(to_[1].extent - 1) * real(from_[2].extent));
  tile += results * real(inputs_) * real(outputs_) * real(kernel_taps_) * 0.18f;
  return tile * real(tiles_[0]) * real(tiles_[1]) * real(tiles_[2]) <
         cycles + (p.node().channels_last ? -transposes : transposes);
}

struct PlanarWindows::Step {
  PlanarWindows windows;
  PlanarWeights weights;
  StepEpilogue epilogue;
  size_t groups, tile_count, staged_size;
  // Each output has `output_taps` taps, sorted by the block that they write.
  const kernels::PlanarTap* taps;
  size_t output_taps;
  const size_t* block_starts;
  Address source, target, scratch;

  // The part of a block that lies inside the image.
  struct Region {
    size_t rows, columns;
    // Its first element, in the image and in the block.
    size_t in_image, in_block;
  };

  static size_t block_count(const Side& side) {
    return side[0].count * side[1].count * side[2].count;
  }

  Region region_of(const Side& side, size_t tile, size_t block) const {
    std::array<size_t, max_spatial_rank> inside{};
    Region region{};
    size_t image_stride = 1;
    for (size_t i = max_spatial_rank; i-- > 0;) {
      const Blocks& blocks = side[i];
      const uint64_t window = tile % windows.tiles_[i] * windows.to_[i].extent;
      const int64_t start =
          blocks.origin +
          static_cast<int64_t>(window * blocks.step + block % blocks.count * blocks.distance);
      const size_t before = count_before(0, start, blocks.step, blocks.extent);
      inside[i] =
          count_before(static_cast<int64_t>(blocks.size), start, blocks.step, blocks.extent) -
          before;
      region.in_image += (static_cast<size_t>(start) + before * blocks.step) * image_stride;
      region.in_block += before * (i == 1 ? windows.from_[2].extent : 1);
      image_stride *= blocks.size;
      tile /= windows.tiles_[i];
      block /= blocks.count;
    }
    region.columns = inside[2];
    region.rows = inside[2] > 0 ? inside[0] * inside[1] : 0;
    return region;
  }

  // Where the elements of a region lie, from `first` on.
  static kernels::portable::Items<std::byte> items(float* first, size_t row_step, size_t step) {
    return {reinterpret_cast<std::byte*>(first), static_cast<ptrdiff_t>(row_step * sizeof(float)),
            static_cast<ptrdiff_t>(step * sizeof(float))};
  }

  // Copies a region between a block and channel `channel` of the images.
  void copy(const Side& side, const Region& region, float* images, size_t channel,
            float* block) const {
    const auto& [z, y, x] = side;
    auto from = items(images + channel * z.size * y.size * x.size + region.in_image,
                      y.step * x.size, x.step);
    auto to = items(block + region.in_block, windows.from_[2].extent, 1);
    if (&side == &windows.to_) std::swap(from, to);
    kernels::portable::copy_window_rows({sizeof(float),
                                         region.rows,
                                         region.columns,
                                         {from.first, from.row_stride, from.column_stride},
                                         to});
  }

  // Tiles count through the groups of all images.
  void run_tile(const StepContext& context, size_t tile, float* staged) const {
    const Side& from = windows.from_;
    const Side& to = windows.to_;
    const size_t group = tile / (windows.tiles_[0] * windows.tiles_[1] * windows.tiles_[2]);
    const size_t block_size = from[1].extent * from[2].extent;
    kernels::PlanarFilter filter{
        .weights = context.optional(weights.address, group % groups * weights.group_size),
        .clamp = epilogue.clamp};
    const float padding = filter.weights != nullptr ? 0 : -std::numeric_limits<float>::infinity();

    float* next = staged;
    for (size_t block = 0; block < block_count(from); ++block) {
      const Region region = region_of(from, tile, block);
      for (size_t input = 0; input < windows.inputs_; ++input, next += block_size) {
        if (region.rows * region.columns < block_size) {
          kernels::portable::fill(reinterpret_cast<const std::byte*>(&padding), sizeof(float),
                                  reinterpret_cast<std::byte*>(next), block_size);
        }
        if (region.rows > 0)
          copy(from, region, context.at(source), group * windows.inputs_ + input, next);
      }
    }

    // The kernel's last run reads past the staged input, into these.
    float* const results = next;
    const float* const bias = context.optional(epilogue.bias, group % groups * windows.outputs_);
    for (size_t block = 0; block < block_count(to); ++block) {
      const Region region = region_of(to, tile, block);
      for (size_t output = 0; output < windows.outputs_ && region.rows > 0; ++output) {
        const kernels::PlanarTap* const own = taps + output * output_taps;
        filter.taps = {own + block_starts[block], own + block_starts[block + 1]};
        filter.bias = bias != nullptr ? bias[output] : 0;
        context.kernels.fold_taps(filter, staged, results, windows.results_);
        epilogue.activations.apply(context, results, windows.results_);
        copy(to, region, context.at(target), group * windows.outputs_ + output, results);
      }
    }
  }

  void operator()(const StepContext& context) const {
    const size_t tap_count = output_taps * windows.outputs_;
    context.split(tile_count, uint64_t{windows.results_} * (tap_count / 4 + 2),
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t tile = first; tile < last; ++tile)
                      run_tile(context, tile,
                               context.at(scratch) + thread * (staged_size + windows.results_));
                  });
  }
};

PlanarWindows::Route PlanarWindows::route_of(size_t tap) const {
  size_t from_block = 0;
  size_t to_block = 0;
  size_t shift = 0;
  size_t later_taps = kernel_taps_;
  for (size_t i = 0; i < max_spatial_rank; ++i) {
    const WindowAxis& axis = axes_[i];
    later_taps /= axis.kernel;
    size_t place = tap / later_taps % axis.kernel;
    if (is_transposed_) {
      const size_t reach = place * axis.dilation;
      to_block = to_block * axis.stride + reach % axis.stride;
      place = (axis.kernel - 1) * axis.dilation / axis.stride - reach / axis.stride;
    }
    from_block = from_block * from_[i].count + place % from_[i].count;
    shift = shift * from_[i].extent + place / from_[i].count * from_[i].distance;
  }
  return {from_block * inputs_ * from_[1].extent * from_[2].extent + shift, to_block};
}

size_t PlanarWindows::first_weight(const PlanarWeights& weights, size_t tap, size_t output) const {
  const size_t width = weights.panel_width;
  if (width == 0) return 0;
  const size_t rows = weights.taps_are_columns ? inputs_ : kernel_taps_ * inputs_;
  const size_t row = weights.taps_are_columns ? 0 : tap * inputs_;
  const size_t column = weights.taps_are_columns ? tap * outputs_ + output : output;
  return (column / width * rows + row) * width + column % width;
}

void PlanarWindows::emit(Planning& p, const Operand& x, const Operand& y,
                         const PlanarWeights& weights, size_t groups,
                         const descriptor::Epilogue& epilogue) const {
  const size_t pitch = from_[2].extent;
  const size_t block_size = from_[1].extent * pitch;
  const size_t staged_size =
      byte_size(DataType::uint8,
                {from_[0].count, from_[1].count, from_[2].count, inputs_, from_[1].extent, pitch});
  const size_t blocks = Step::block_count(to_);
  const size_t output_taps = kernel_taps_ * inputs_;
  auto* const taps = p.table<kernels::PlanarTap>(output_taps * outputs_);
  // A counting sort. Entry b + 1 moves from the start of block b to its end as that is filled.
  auto* const block_starts = p.table<size_t>(blocks + 2);
  std::fill_n(block_starts, blocks + 2, 0);
  for (size_t tap = 0; tap < kernel_taps_; ++tap) block_starts[route_of(tap).block + 2] += inputs_;
  std::partial_sum(block_starts, block_starts + blocks + 2, block_starts);
  for (size_t tap = 0; tap < kernel_taps_; ++tap) {
    const Route route = route_of(tap);
    size_t& next = block_starts[route.block + 1];
    for (size_t output = 0; output < outputs_; ++output) {
      const size_t first = first_weight(weights, tap, output);
      for (size_t input = 0; input < inputs_; ++input) {
        taps[output * output_taps + next + input] = {route.offset + input * block_size,
                                                     first + input * weights.panel_width};
      }
    }
    next += inputs_;
  }

  const size_t all_groups = x.elements() / inputs_ / from_[0].size / from_[1].size / from_[2].size;
  p.step(Step{.windows = *this,
              .weights = weights,
              .epilogue = StepEpilogue(epilogue),
              .groups = groups,
              .tile_count = all_groups * tiles_[0] * tiles_[1] * tiles_[2],
              .staged_size = staged_size,
              .taps = taps,
              .output_taps = output_taps,
              .block_starts = block_starts,
              .source = x.address,
              .target = y.address,
              .scratch = p.scratch(x.type, {p.threads(), staged_size + results_}).address});
}

bool may_be_planar(const Planning& p) {
  return p.graph().may_regroup && !p.node().on_device && p.input(0).elements() > 0;
}

float cycles_across_channels(const Geometry& geometry, size_t channels) {
  float windows = 1;
  float taps = 1;
  for (const WindowAxis& axis : geometry.axes) {
    windows *= real(axis.output);
    taps *= real(std::min(axis.kernel, axis.input));
  }
  // With few channels, the kernels take one window at a time.
  const float overhead = channels < 8 ? 2 * taps + 40 : 10;
  return windows * (0.17f * taps + 0.4f + overhead / real(channels));
}

}  // namespace fourlane
