// Resizing, one axis at a time.
#include <algorithm>
#include <cmath>

#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/wide.h"

namespace fourlane {
namespace {

enum class Mode : uint8_t { nearest, linear };
// Before opset 11 no rounding was named: it was down when enlarging, and up when shrinking.
enum class Rounding : uint8_t { half_down, half_up, floor, ceil, legacy };
enum class Mapping : uint8_t {
  half_pixel,
  asymmetric,
  align_corners,
  pytorch_half_pixel,
  half_pixel_symmetric,
  tf_for_nearest,
};
enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

struct Options {
  Mode mode;
  Rounding rounding;
  Mapping mapping;
  Aspect aspect;
};

Options read_options(const Attributes& attributes) {
  const Options options{
      static_cast<Mode>(attributes.choice("mode", "nearest linear")),
      static_cast<Rounding>(attributes.choice(
          "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil fourlane.legacy")),
      static_cast<Mapping>(attributes.choice("coordinate_transformation_mode",
                                             "half_pixel asymmetric align_corners "
                                             "pytorch_half_pixel half_pixel_symmetric "
                                             "tf_half_pixel_for_nn")),
      static_cast<Aspect>(
          attributes.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller"))};
  if (attributes.integer("antialias") != 0 && options.mode != Mode::nearest) {
    fail(ErrorCode::unsupported, "antialias");
  }
  return options;
}

void infer_resize(Inference& inference) {
  const DataType type = inference.input(0).type;
  if (read_options(inference.attributes()).mode != Mode::nearest && type != DataType::unknown &&
      type != DataType::float32) {
    fail(ErrorCode::unsupported, "interpolation of type {}", type);
  }
  same_rank(inference);
}

struct Stretch {
  size_t input = 1;
  size_t output = 1;
  double scale = 1;
};

// Where output position `i` lies in the input. It is rounded to float32 like the scale, so that a
// scale of 1/3 meets the whole numbers that were meant.
float source_of(Mapping mapping, const Stretch& stretch, size_t i) {
  const auto x = static_cast<double>(i);
  const auto input = static_cast<double>(stretch.input);
  const auto output = static_cast<double>(stretch.output);
  const double centre = static_cast<float>((x + 0.5) / stretch.scale);
  switch (mapping) {
    case Mapping::asymmetric: return static_cast<float>(x / stretch.scale);
    case Mapping::align_corners:
      return output == 1 ? 0 : static_cast<float>(x * (input - 1) / (output - 1));
    case Mapping::pytorch_half_pixel: return output == 1 ? 0 : static_cast<float>(centre - 0.5);
    case Mapping::half_pixel_symmetric:
      return static_cast<float>((input - output / stretch.scale) / 2 + centre - 0.5);
    case Mapping::tf_for_nearest: return static_cast<float>(centre);
    case Mapping::half_pixel: break;
  }
  return static_cast<float>(centre - 0.5);
}

double rounded(Rounding rounding, double x) {
  switch (rounding) {
    case Rounding::half_down: return std::ceil(x - 0.5);
    case Rounding::half_up: return std::floor(x + 0.5);
    case Rounding::floor: return std::floor(x);
    default: return std::ceil(x);
  }
}

// Gathers each output position's rounded source along `axis`.
Operand neighbours(Planning& p, const Operand& x, size_t axis, const Stretch& stretch,
                   Mapping mapping, Rounding rounding) {
  if (rounding == Rounding::legacy && stretch.scale >= 1) rounding = Rounding::floor;
  auto* positions = p.table<uint32_t>(stretch.output);
  for (size_t i = 0; i < stretch.output; ++i) {
    const double position = rounded(rounding, source_of(mapping, stretch, i));
    positions[i] =
        static_cast<uint32_t>(std::clamp(position, 0.0, static_cast<double>(stretch.input - 1)));
  }
  return gathered(p, x, axis, Address::of(positions), stretch.output);
}

Operand interpolated(Planning& p, const Operand& x, size_t axis, const Stretch& stretch,
                     Mapping mapping) {
  const Operand below = neighbours(p, x, axis, stretch, mapping, Rounding::floor);
  const Operand above = neighbours(p, x, axis, stretch, mapping, Rounding::ceil);
  Shape along_axis{stretch.output};
  for (size_t k = axis + 1; k < x.rank(); ++k) along_axis.push_back(1);
  for (const Operand* side : {&below, &above}) {
    auto* weights = p.table<float>(stretch.output);
    for (size_t i = 0; i < stretch.output; ++i) {
      const float source =
          std::clamp(source_of(mapping, stretch, i), 0.0f, static_cast<float>(stretch.input - 1));
      // Where both sides are one element, halves keep an infinity from meeting a weight of 0.
      const float fraction = source == std::floor(source) ? 0.5f : source - std::floor(source);
      weights[i] = side == &above ? fraction : 1 - fraction;
    }
    emit_binary(p, kernels::Binary::multiply, *side, {x.type, along_axis, Address::of(weights)},
                *side);
  }
  emit_binary(p, kernels::Binary::add, below, above, below);
  return below;
}

using Stretches = std::array<Stretch, max_rank>;

size_t floor_size(double size) {
  return checked_size(static_cast<int64_t>(std::min(size, 0x1p62)));
}

void read_scales(Planning& p, const Shape& axes, Stretches& stretches) {
  for (size_t i = 0; i < axes.rank(); ++i) {
    Stretch& stretch = stretches[axes[i]];
    stretch.scale = wide_contents(p, 2, i).real;
    if (!(stretch.scale > 0) || std::isinf(stretch.scale)) {
      fail(ErrorCode::bad_attribute, "scale {} must be positive and finite", i);
    }
    stretch.output =
        floor_size(static_cast<float>(stretch.scale * static_cast<double>(stretch.input)));
  }
}

void read_sizes(Planning& p, const Shape& axes, Aspect aspect, Stretches& stretches) {
  const Shape sizes = shape_in(p, 3);
  double common = 1;
  for (size_t i = 0; i < axes.rank(); ++i) {
    Stretch& stretch = stretches[axes[i]];
    stretch.output = sizes[i];
    if (stretch.input > 0) {
      stretch.scale = static_cast<double>(sizes[i]) / static_cast<double>(stretch.input);
    } else if (sizes[i] > 0) {
      fail(ErrorCode::bad_shape, "an empty axis cannot be resized to {}", sizes[i]);
    }
    if (i == 0 || (stretch.scale < common) == (aspect == Aspect::not_larger))
      common = stretch.scale;
  }
  if (aspect == Aspect::stretch) return;
  for (const size_t axis : axes) {
    Stretch& stretch = stretches[axis];
    stretch.scale = common;
    stretch.output = floor_size(common * static_cast<double>(stretch.input) + 0.5);
  }
}

void plan_resize(Planning& p) {
  const Options options = read_options(p.attributes());
  Operand y = p.input(0);
  const Shape axes = stored_axes(p, p.attributes().integers("axes"), y.rank(), y.rank());
  const auto count_of = [&](size_t i) { return p.input(i) ? p.input(i).elements() : 0; };
  if (count_of(2) + count_of(3) != axes.rank() || (count_of(2) > 0 && count_of(3) > 0)) {
    fail(ErrorCode::bad_shape, "either scales or sizes must be given, with {} entries",
         axes.rank());
  }
  Stretches stretches;
  for (size_t axis = 0; axis < y.rank(); ++axis) stretches[axis] = {y.shape[axis], y.shape[axis]};
  if (count_of(2) > 0) {
    read_scales(p, axes, stretches);
  } else {
    read_sizes(p, axes, options.aspect, stretches);
  }
  Shape shape = y.shape;
  for (size_t axis = 0; axis < y.rank(); ++axis) shape[axis] = stretches[axis].output;
  if (byte_size(y.type, shape) == 0) return p.set_output(0, p.scratch(y.type, shape));

  // Inner axes go first, so that the last and largest pass moves long rows.
  for (size_t axis = y.rank(); axis-- > 0;) {
    const Stretch& stretch = stretches[axis];
    if (stretch.scale == 1 && stretch.input == stretch.output) continue;
    y = options.mode == Mode::nearest
            ? neighbours(p, y, axis, stretch, options.mapping, options.rounding)
            : interpolated(p, y, axis, stretch, options.mapping);
  }
  p.set_output(0, y);
}

// The region of interest and the last three attributes concern only modes that are refused.
constexpr Operator operators[] = {
    {"Resize", "Tafi", "T", types::numbers | types::boolean,
     "antialias:i axes:I coordinate_transformation_mode:s keep_aspect_ratio_policy:s mode:s "
     "nearest_mode:s cubic_coeff_a:f exclude_outside:i extrapolation_value:f",
     infer_resize, plan_resize, Layout::axes},
};

}  // namespace

std::span<const Operator> resize_operators() { return operators; }

}  // namespace fourlane
