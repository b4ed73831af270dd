// Pooling over regions of interest.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "kernels/portable/image/regions.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;

// A bin's size comes from the data, so a huge region could ask for endless samples. Along an axis,
// they may outnumber the image's pixels by this many at most.
constexpr size_t spare_samples = 256;
// Of a bin, for weighing costs before the regions are known.
constexpr size_t usual_taps = 16;

enum Input : uint8_t { data, rois, batch_indices };

// How a region is cut along one axis.
struct Cut {
  // In pixels.
  double start, bin_size;
  size_t samples;
};

// The rows or the columns that a bin reads.
struct BinTaps {
  portable::BinTap* taps;
  size_t stride;
  size_t count = 0;
  // Whether a term without weight was left out. It is 0, which counts for a maximum.
  bool has_zero = false;

  // With `merges`, neighbouring samples share the taps of their pixels.
  void add(size_t pixel, double weight, bool merges) {
    if (weight == 0) {
      has_zero = true;
      return;
    }
    size_t at = count;
    for (size_t back = 1; merges && back <= 2 && back <= count; ++back) {
      if (taps[count - back].offset == pixel * stride) at = count - back;
    }
    if (at == count) taps[count++] = {pixel * stride, 0};
    taps[at].weight += weight;
  }
};

// Both operators. Each of `count` regions is cut into a grid of bins, and each bin gives one pixel
// of a channels-last result. Axis 0 is y.
struct RegionPooling {
  // RoiAlign interpolates between pixels. MaxRoiPool rounds a region's corners to whole ones.
  bool interpolates, takes_max, has_half_pixel;
  double sampling_ratio, scale;
  DataType type;
  size_t count, batch, channels;
  // The height and the width: of the image in pixels, and of a region in bins.
  size_t size[2], bins[2];
  bool is_channels_last;
  // The most taps of a bin along each axis. Each thread has room for those of one bin along y, and
  // of all along x.
  size_t most_taps[2];
  Address taps, column_taps;
  // A box is (x1, y1, x2, y2) in float64, after the number of its image unless those are given
  // apart.
  Address image, boxes, image_numbers, results;

  const double* box_of(const StepContext& context, size_t region) const {
    return context.at<double>(boxes) + (interpolates ? 4 * region : 5 * region + 1);
  }

  double image_of(const StepContext& context, size_t region) const {
    return interpolates ? context.at<double>(image_numbers)[region] : box_of(context, region)[-1];
  }

  // Empty if the region is too large, or not finite.
  std::optional<Cut> cut(const double* box, size_t axis) const {
    const double low = box[1 - axis];
    const double high = box[3 - axis];
    if (!interpolates) {
      const float start = std::round(static_cast<float>(low * scale));
      const float length = std::round(static_cast<float>(high * scale)) - start + 1;
      const float bin = std::max(length, 1.0f) / static_cast<float>(bins[axis]);
      if (!std::isfinite(bin)) return std::nullopt;
      return Cut{.start = start, .bin_size = bin};
    }
    const double length = (high - low) * scale;
    const double bin =
        (has_half_pixel || length > 1 ? length : 1) / static_cast<double>(bins[axis]);
    const double samples = sampling_ratio > 0 ? sampling_ratio : std::ceil(static_cast<float>(bin));
    if (!std::isfinite(length) || samples > static_cast<double>(spare_samples + size[axis]))
      return std::nullopt;
    return Cut{.start = low * scale - (has_half_pixel ? 0.5 : 0),
               .bin_size = bin,
               .samples = samples > 0 ? static_cast<size_t>(samples) : 0};
  }

  // As ONNX defines it, RoiAlign's maximum is that of the weighted corners, not of their sums.
  BinTaps find_taps(const Cut& cut, size_t axis, size_t bin, portable::BinTap* room) const {
    BinTaps found{room, (is_channels_last ? channels : 1) * (axis == 0 ? size[1] : 1)};
    const auto length = static_cast<double>(size[axis]);
    if (!interpolates) {
      const auto edge = [&](size_t i) {
        return static_cast<float>(i) * static_cast<float>(cut.bin_size);
      };
      const auto inside = [&](float offset) {
        return static_cast<size_t>(
            std::clamp<double>(static_cast<float>(cut.start) + offset, 0, length));
      };
      const size_t end = inside(std::ceil(edge(bin + 1)));
      for (size_t i = inside(std::floor(edge(bin))); i < end; ++i) found.add(i, 1, false);
      return found;
    }
    const double step = cut.bin_size / static_cast<double>(cut.samples);
    const double first = cut.start + static_cast<double>(bin) * cut.bin_size + step / 2;
    const double share = takes_max ? 1 : 1 / static_cast<double>(cut.samples);
    for (size_t i = 0; i < cut.samples; ++i) {
      const double point = first + static_cast<double>(i) * step;
      if (!(point >= -1 && point <= length)) {
        found.has_zero = true;
        continue;
      }
      const double inside = std::clamp(point, 0.0, length - 1);
      const double fraction = inside - std::floor(inside);
      found.add(static_cast<size_t>(inside), share * (1 - fraction), !takes_max);
      found.add(static_cast<size_t>(inside) + 1, share * fraction, !takes_max);
    }
    return found;
  }

  void pool_region(const StepContext& context, size_t region, size_t thread) const {
    static constexpr portable::PoolBin* kernels[2][2] = {
        {portable::pool_bin<float, false>, portable::pool_bin<float, true>},
        {portable::pool_bin<double, false>, portable::pool_bin<double, true>}};
    portable::PoolBin* const kernel = kernels[type == DataType::float64 ? 1 : 0][takes_max ? 1 : 0];
    const size_t pixel_bytes = channels * size_of(type);
    const std::byte* const from =
        context.at<std::byte>(image) +
        static_cast<size_t>(image_of(context, region)) * size[0] * size[1] * pixel_bytes;
    std::byte* to = context.at<std::byte>(results) + region * bins[0] * bins[1] * pixel_bytes;
    auto* const room =
        context.at<portable::BinTap>(taps) + thread * (most_taps[0] + bins[1] * most_taps[1]);
    BinTaps* const columns = context.at<BinTaps>(column_taps) + thread * bins[1];
    const Cut down = cut(box_of(context, region), 0).value_or(Cut{});
    const Cut across = cut(box_of(context, region), 1).value_or(Cut{});
    portable::BinTap* next = room + most_taps[0];
    for (size_t x = 0; x < bins[1]; next += columns[x++].count)
      columns[x] = find_taps(across, 1, x, next);
    for (size_t y = 0; y < bins[0]; ++y) {
      const BinTaps rows = find_taps(down, 0, y, room);
      for (size_t x = 0; x < bins[1]; ++x, to += pixel_bytes) {
        const bool starts_at_zero = !takes_max || rows.has_zero || columns[x].has_zero ||
                                    rows.count == 0 || columns[x].count == 0;
        kernel({.rows = {rows.taps, rows.count},
                .columns = {columns[x].taps, columns[x].count},
                .channels = channels,
                .channel_stride = is_channels_last ? 1 : size[0] * size[1]},
               starts_at_zero ? 0 : -std::numeric_limits<double>::infinity(), from, to);
      }
    }
  }

  Fault operator()(const StepContext& context) const {
    for (size_t i = 0; i < count; ++i) {
      if (const double n = image_of(context, i); !(n >= 0 && n < static_cast<double>(batch))) {
        return {ErrorCode::bad_index, "a region is not in one of the {} images",
                static_cast<int64_t>(batch)};
      }
      if (!cut(box_of(context, i), 0) || !cut(box_of(context, i), 1)) {
        return {ErrorCode::bad_input, "region {} is too large, or not finite",
                static_cast<int64_t>(i)};
      }
    }
    context.split(count, uint64_t{bins[0] * bins[1]} * channels * usual_taps,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t i = first; i < last; ++i) pool_region(context, i, thread);
                  });
    return {};
  }
};

// Room for `count` items for each thread.
template <class Item>
Address thread_scratch(Planning& p, uint64_t count) {
  static_assert(sizeof(Item) % sizeof(uint64_t) == 0);
  const Shape shape{p.threads(), checked_size(static_cast<int64_t>(count)),
                    sizeof(Item) / sizeof(uint64_t)};
  return p.scratch(DataType::uint64, shape).address;
}

// `pooling` has what the attributes say, and gets the rest here.
void plan_regions(Planning& p, RegionPooling pooling) {
  check_input_rank(p, data, "the input", 4);
  check_input_rank(p, rois, "the regions", 2);
  const Operand& x = p.input(data);
  const size_t count = p.input(rois).shape[0];
  check_input_shape(p, rois, "the regions", {count, pooling.interpolates ? size_t{4} : 5});
  if (x.shape.elements(2, 4) == 0) fail(ErrorCode::bad_shape, "the image is empty");
  check_input_shape(p, batch_indices, "batch_indices", {count});
  const Operand y = p.scratch(x.type, {count, pooling.bins[0], pooling.bins[1], x.shape[1]});
  pooling.scale = p.attributes().real("spatial_scale", 1);
  pooling.type = x.type;
  pooling.count = count;
  pooling.batch = x.shape[0];
  pooling.channels = x.shape[1];
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t size = pooling.size[axis] = x.shape[2 + axis];
    const double most_samples = static_cast<double>(spare_samples + size);
    const double samples =
        pooling.sampling_ratio > 0 ? std::min(pooling.sampling_ratio, most_samples) : most_samples;
    pooling.most_taps[axis] = checked_size(2 * static_cast<int64_t>(samples));
  }
  // Whole vectors of channels repay a transpose, if most pixels are read more than once.
  pooling.is_channels_last =
      x.shape[1] >= 16 && uint64_t{y.elements()} * usual_taps / 2 > x.elements();
  pooling.image = moved_axis(p, x, 1, pooling.is_channels_last ? 3 : 1).address;
  pooling.boxes = converted(p, p.input(rois), DataType::float64).address;
  if (pooling.interpolates)
    pooling.image_numbers = converted(p, p.input(batch_indices), DataType::float64).address;
  pooling.results = y.address;
  if (y.elements() > 0) {
    pooling.taps = thread_scratch<portable::BinTap>(
        p, pooling.most_taps[0] + uint64_t{pooling.bins[1]} * pooling.most_taps[1]);
    pooling.column_taps = thread_scratch<BinTaps>(p, pooling.bins[1]);
    p.step(pooling);
  }
  p.set_output(0, moved_axis(p, y, 3, 1));
}

bool takes_max(const Attributes& attributes) { return attributes.choice("mode", "avg max") != 0; }

bool has_half_pixel(const Attributes& attributes) {
  return attributes.choice("coordinate_transformation_mode", "half_pixel output_half_pixel") == 0;
}

void infer_roi_align(Inference& inference) {
  takes_max(inference.attributes());
  has_half_pixel(inference.attributes());
  inference.set_rank(4);
}

void plan_roi_align(Planning& p) {
  plan_regions(p, {.interpolates = true,
                   .takes_max = takes_max(p.attributes()),
                   .has_half_pixel = has_half_pixel(p.attributes()),
                   .sampling_ratio = static_cast<double>(p.attributes().integer("sampling_ratio")),
                   .bins = {positive_attribute(p, "output_height", 1),
                            positive_attribute(p, "output_width", 1)}});
}

void plan_max_roi_pool(Planning& p) {
  const Integers& shape = p.attributes().integers("pooled_shape");
  if (shape.size() != 2)
    fail(ErrorCode::bad_attribute, "pooled_shape {} must have 2 entries", shape);
  plan_regions(p, {.takes_max = true, .bins = {checked_size(shape[0]), checked_size(shape[1])}});
}

constexpr Operator operators[] = {
    {.name = "RoiAlign",
     .inputs = "x:T rois:T batch_indices:index",
     .outputs = "y:T",
     .types = types::reals,
     .attributes = "coordinate_transformation_mode:string mode:string output_height:int "
                   "output_width:int sampling_ratio:int spatial_scale:float",
     .infer = infer_roi_align,
     .plan = plan_roi_align},
    {.name = "MaxRoiPool",
     .inputs = "x:T rois:T",
     .outputs = "y:T",
     .types = types::reals,
     .attributes = "pooled_shape:ints! spatial_scale:float",
     .infer = fixed_rank<4>,
     .plan = plan_max_roi_pool},
};

}  // namespace

FOURLANE_FAMILY(regions_operators, operators)

}  // namespace fourlane
