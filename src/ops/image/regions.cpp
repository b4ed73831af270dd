// Pooling over regions of interest.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

// A bin's size comes from the data, so a huge region could ask for endless samples. Along an axis,
// they may outnumber the image's pixels by this many at most.
constexpr double spare_samples = 256;

enum Input : uint8_t { data, rois, batch_indices };

// What both operators work with. Each of `count` regions is cut into a grid of bins, and each bin
// gives one output pixel.
struct Regions {
  DataType type;
  size_t count, batch, channels;
  // The height and the width: of the image in pixels, and of a region in bins.
  size_t size[2], bins[2];
  double scale;
  // The image is channels-last, the boxes are float64, and so are the results.
  Address image, boxes, results;

  Fault check_image(double number) const {
    if (number >= 0 && number < static_cast<double>(batch)) return {};
    return {ErrorCode::bad_index, "a region is not in one of the {} images",
            static_cast<int64_t>(batch)};
  }

  // Calls take(result, element) for each channel of a pixel.
  template <class Take>
  void visit(const StepContext& context, size_t n, size_t y, size_t x, double* result,
             Take take) const {
    by_real(type, [&]<class Real>(Real) {
      const Real* pixel = context.at<Real>(image) + ((n * size[0] + y) * size[1] + x) * channels;
      for (size_t c = 0; c < channels; ++c) take(result[c], pixel[c]);
    });
  }

  // Fills the result of a bin with `value`, and returns it.
  double* start_bin(const StepContext& context, size_t bin, double value) const {
    double* const result = context.at<double>(results) + bin * channels;
    std::fill_n(result, channels, value);
    return result;
  }
};

void keep_larger(double& result, double value) {
  if (value > result || std::isnan(value)) result = value;
}

constexpr double lowest = -std::numeric_limits<double>::infinity();

struct RoiAlign {
  Regions regions;
  // The image of each region, as float64.
  Address image_numbers;
  bool takes_max, has_half_pixel;
  double sampling_ratio;

  // As ONNX defines it, the maximum is that of the four weighted corners, not of their sum.
  void add_sample(const StepContext& context, size_t n, const double (&point)[2],
                  double sample_weight, double* result) const {
    size_t pixels[2][2];
    double weights[2][2];
    for (size_t axis = 0; axis < 2; ++axis) {
      const auto size = static_cast<double>(regions.size[axis]);
      const double inside = std::clamp(point[axis], 0.0, size - 1);
      const double fraction = inside - std::floor(inside);
      const double reaches = point[axis] >= -1 && point[axis] <= size ? 1 : 0;
      pixels[axis][0] = static_cast<size_t>(inside);
      pixels[axis][1] = static_cast<size_t>(std::ceil(inside));
      weights[axis][0] = reaches * (1 - fraction);
      weights[axis][1] = reaches * fraction;
    }
    for (size_t corner = 0; corner < 4; ++corner) {
      const double weight = weights[0][corner / 2] * weights[1][corner % 2];
      regions.visit(context, n, pixels[0][corner / 2], pixels[1][corner % 2], result,
                    [&](double& total, double value) {
                      const double term = weight != 0 ? weight * value : 0;
                      if (takes_max) return keep_larger(total, term);
                      total += sample_weight * term;
                    });
    }
  }

  Fault operator()(const StepContext& context) const {
    const size_t bins = regions.bins[0] * regions.bins[1];
    for (size_t i = 0; i < regions.count * bins; ++i) {
      const double* const box = context.at<double>(regions.boxes) + i / bins * 4;
      const double n = context.at<double>(image_numbers)[i / bins];
      if (const Fault fault = regions.check_image(n); fault.pattern != nullptr) return fault;
      // A box is (x1, y1, x2, y2), and axis 0 is y.
      double start[2];
      double step[2];
      size_t samples[2];
      for (size_t axis = 0; axis < 2; ++axis) {
        const double length = (box[3 - axis] - box[1 - axis]) * regions.scale;
        const double bin =
            (has_half_pixel || length > 1 ? length : 1) / static_cast<double>(regions.bins[axis]);
        const double count =
            sampling_ratio > 0 ? sampling_ratio : std::ceil(static_cast<float>(bin));
        if (!std::isfinite(length) ||
            count > spare_samples + static_cast<double>(regions.size[axis]))
          return {ErrorCode::bad_input, "region {} is too large, or not finite",
                  static_cast<int64_t>(i / bins)};
        samples[axis] = count > 0 ? static_cast<size_t>(count) : 0;
        step[axis] = bin / count;
        const size_t bin_index = axis == 0 ? i % bins / regions.bins[1] : i % regions.bins[1];
        start[axis] = box[1 - axis] * regions.scale - (has_half_pixel ? 0.5 : 0) +
                      static_cast<double>(bin_index) * bin + step[axis] / 2;
      }
      const size_t total = samples[0] * samples[1];
      double* const result = regions.start_bin(context, i, takes_max && total > 0 ? lowest : 0);
      for (size_t k = 0; k < total; ++k) {
        const size_t row = k / samples[1];
        add_sample(context, static_cast<size_t>(n),
                   {start[0] + static_cast<double>(row) * step[0],
                    start[1] + static_cast<double>(k % samples[1]) * step[1]},
                   1 / static_cast<double>(total), result);
      }
    }
    return {};
  }
};

// A box is (image, x1, y1, x2, y2). Its corners are rounded to whole pixels.
Fault max_roi_pool(const StepContext& context, const Regions& regions) {
  const size_t bins = regions.bins[0] * regions.bins[1];
  for (size_t i = 0; i < regions.count * bins; ++i) {
    const double* const box = context.at<double>(regions.boxes) + i / bins * 5;
    if (const Fault fault = regions.check_image(box[0]); fault.pattern != nullptr) return fault;
    size_t begin[2];
    size_t end[2];
    for (size_t axis = 0; axis < 2; ++axis) {
      const auto corner = [&](size_t k) {
        return std::round(static_cast<float>(box[k - axis] * regions.scale));
      };
      const float bin =
          std::max(corner(4) - corner(2) + 1, 1.0f) / static_cast<float>(regions.bins[axis]);
      if (!std::isfinite(bin))
        return {ErrorCode::bad_input, "region {} is too large, or not finite",
                static_cast<int64_t>(i / bins)};
      const auto bin_index =
          static_cast<float>(axis == 0 ? i % bins / regions.bins[1] : i % regions.bins[1]);
      const auto inside = [&](float offset) {
        return static_cast<size_t>(
            std::clamp<double>(corner(2) + offset, 0, static_cast<double>(regions.size[axis])));
      };
      begin[axis] = inside(std::floor(bin_index * bin));
      end[axis] = inside(std::ceil((bin_index + 1) * bin));
    }
    double* const result =
        regions.start_bin(context, i, begin[0] < end[0] && begin[1] < end[1] ? lowest : 0);
    for (size_t y = begin[0]; y < end[0]; ++y) {
      for (size_t x = begin[1]; x < end[1]; ++x)
        regions.visit(context, static_cast<size_t>(box[0]), y, x, result, keep_larger);
    }
  }
  return {};
}

// Plans what both operators share, and calls emit(regions) for the step that pools.
void plan_regions(Planning& p, size_t box_length, size_t height, size_t width,
                  void (*emit)(Planning&, const Regions&)) {
  check_input_rank(p, data, "the input", 4);
  check_input_rank(p, rois, "the regions", 2);
  const Operand& x = p.input(data);
  const size_t count = p.input(rois).shape[0];
  check_input_shape(p, rois, "the regions", {count, box_length});
  if (x.shape.elements(2, 4) == 0) fail(ErrorCode::bad_shape, "the image is empty");
  const Operand y = p.scratch(DataType::float64, {count, height, width, x.shape[1]});
  const Address image = moved_axis(p, x, 1, 3).address;
  const Address boxes = converted(p, p.input(rois), y.type).address;
  emit(p, {.type = x.type,
           .count = count,
           .batch = x.shape[0],
           .channels = x.shape[1],
           .size = {x.shape[2], x.shape[3]},
           .bins = {height, width},
           .scale = p.attributes().real("spatial_scale", 1),
           .image = image,
           .boxes = boxes,
           .results = y.address});
  p.set_output(0, moved_axis(p, converted(p, y, x.type), 3, 1));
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

void emit_roi_align(Planning& p, const Regions& regions) {
  check_input_shape(p, batch_indices, "batch_indices", {regions.count});
  const Address image_numbers = converted(p, p.input(batch_indices), DataType::float64).address;
  p.step(RoiAlign{.regions = regions,
                  .image_numbers = image_numbers,
                  .takes_max = takes_max(p.attributes()),
                  .has_half_pixel = has_half_pixel(p.attributes()),
                  .sampling_ratio = static_cast<double>(p.attributes().integer("sampling_ratio"))});
}

void plan_roi_align(Planning& p) {
  plan_regions(p, /*box_length=*/4, positive_attribute(p, "output_height", 1),
               positive_attribute(p, "output_width", 1), emit_roi_align);
}

void emit_max_roi_pool(Planning& p, const Regions& regions) {
  p.step([regions](const StepContext& context) { return max_roi_pool(context, regions); });
}

void plan_max_roi_pool(Planning& p) {
  const Integers& shape = p.attributes().integers("pooled_shape");
  if (shape.size() != 2)
    fail(ErrorCode::bad_attribute, "pooled_shape {} must have 2 entries", shape);
  plan_regions(p, /*box_length=*/5, checked_size(shape[0]), checked_size(shape[1]),
               emit_max_roi_pool);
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
