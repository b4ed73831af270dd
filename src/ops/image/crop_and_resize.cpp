// TensorFlow's crop_and_resize on planar images: each box is sampled on a grid that includes its
// corners.
#include <algorithm>
#include <cmath>

#include "plan/planning.h"

namespace fourlane {
namespace {

enum Input : uint8_t { data, box_list, batch_indices, crop_size };

// Where one row or column of a crop lies in the image.
struct Sample {
  uint32_t before, after;
  // The share of `after`. It is negative outside the image.
  float fraction;
};

[[gnu::noinline]] void sample_row(const float* above, const float* below, float fraction,
                                  std::span<const Sample> columns, float outside, float* to) {
  for (const auto [left, right, share] : columns) {
    const float top = above[left] + (above[right] - above[left]) * share;
    const float bottom = below[left] + (below[right] - below[left]) * share;
    *to++ = share < 0 ? outside : top + (bottom - top) * fraction;
  }
}

struct CropAndResize {
  bool takes_nearest;
  float outside;
  size_t count, batch, channels;
  // The height and the width, of the image and of a crop.
  size_t size[2], crop[2];
  // A box is (y1, x1, y2, x2), where 0 is the first pixel and 1 the last.
  Address image, boxes, image_numbers, results;
  // Room for the columns of one crop, for each thread.
  Address column_samples;

  // The ends are computed apart, so that rounding cannot push one of them out of the image.
  Sample sample(const float* box, size_t axis, size_t i) const {
    const auto last = static_cast<float>(size[axis] - 1);
    const float low = box[axis];
    const float high = box[2 + axis];
    const size_t steps = crop[axis] - 1;
    float point = steps == 0 ? 0.5f * (low + high) * last : (i == 0 ? low : high) * last;
    if (i > 0 && i < steps) {
      point =
          low * last + static_cast<float>(i) * ((high - low) * last / static_cast<float>(steps));
    }
    if (!(point >= 0 && point <= last)) return {0, 0, -1};
    if (takes_nearest) point = std::round(point);
    // Past 2^24, `last` may have been rounded up.
    const auto pixel = [&](float whole) {
      return std::min<uint32_t>(static_cast<uint32_t>(whole), size[axis] - 1);
    };
    return {pixel(std::floor(point)), pixel(std::ceil(point)), point - std::floor(point)};
  }

  // `plane` counts the channels of all crops.
  void fill_planes(const StepContext& context, size_t plane, size_t end, Sample* columns) const {
    for (const size_t first = plane; plane < end; ++plane) {
      const size_t number = plane / channels;
      const float* const box = context.at(boxes) + 4 * number;
      if (plane == first || plane % channels == 0) {
        for (size_t x = 0; x < crop[1]; ++x) columns[x] = sample(box, 1, x);
      }
      const size_t source =
          context.at<int32_t>(image_numbers)[number] * channels + plane % channels;
      const float* const from = context.at(image) + source * size[0] * size[1];
      for (size_t y = 0; y < crop[0]; ++y) {
        float* const to = context.at(results) + (plane * crop[0] + y) * crop[1];
        if (const Sample row = sample(box, 0, y); row.fraction < 0) {
          std::fill_n(to, crop[1], outside);
        } else {
          sample_row(from + row.before * size[1], from + row.after * size[1], row.fraction,
                     {columns, crop[1]}, outside, to);
        }
      }
    }
  }

  Fault operator()(const StepContext& context) const {
    for (size_t i = 0; i < count; ++i) {
      if (context.at<uint32_t>(image_numbers)[i] >= batch) {
        return {ErrorCode::bad_index, "a region is not in one of the {} images",
                static_cast<int64_t>(batch)};
      }
    }
    context.split(count * channels, uint64_t{crop[0]} * crop[1] * 8,
                  [&](size_t first, size_t last, size_t thread) {
                    fill_planes(context, first, last,
                                context.at<Sample>(column_samples) + thread * crop[1]);
                  });
    return {};
  }
};

bool takes_nearest(const Attributes& attributes) {
  return attributes.choice("mode", "bilinear nearest") != 0;
}

void infer_crop_and_resize(Inference& inference) {
  takes_nearest(inference.attributes());
  inference.set_rank(4);
}

void plan_crop_and_resize(Planning& p) {
  check_input_rank(p, data, "the input", 4);
  check_input_rank(p, box_list, "the regions", 2);
  const Operand& x = p.input(data);
  const size_t count = p.input(box_list).shape[0];
  check_input_shape(p, box_list, "the regions", {count, 4});
  check_input_shape(p, batch_indices, "batch_indices", {count});
  check_input_shape(p, crop_size, "crop_size", {2});
  if (x.shape.elements(2, 4) == 0) fail(ErrorCode::bad_shape, "the image is empty");
  const Integers sizes = p.integers(crop_size);
  const Operand y =
      p.output(0, {count, x.shape[1], checked_size(sizes[0]), checked_size(sizes[1])});
  p.step(CropAndResize{
      .takes_nearest = takes_nearest(p.attributes()),
      .outside = p.attributes().real("extrapolation_value", 0),
      .count = count,
      .batch = x.shape[0],
      .channels = x.shape[1],
      .size = {x.shape[2], x.shape[3]},
      .crop = {y.shape[2], y.shape[3]},
      .image = x.address,
      .boxes = p.input(box_list).address,
      .image_numbers = p.input(batch_indices).address,
      .results = y.address,
      .column_samples =
          p.scratch(DataType::uint8, {p.threads(), y.shape[3], sizeof(Sample)}).address});
}

constexpr Operator operators[] = {
    {.name = "com.microsoft.CropAndResize",
     .inputs = "x:T boxes:T batch_indices:int32 crop_size:index",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "extrapolation_value:float mode:string",
     .infer = infer_crop_and_resize,
     .plan = plan_crop_and_resize},
};

}  // namespace

FOURLANE_FAMILY(crop_and_resize_operators, operators)

}  // namespace fourlane
