// Resizing, one axis at a time.
#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/image/interpolation.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;

using Taps = descriptor::Resize::Taps;

enum class Mode : uint8_t { nearest, linear, cubic };
// The variant of a row. Resize before opset 11 is Upsample. The gradient is that of an
// interpolation, and has the shape of its input as its last input.
enum class Form : uint8_t { resize, upsample, gradient };
// Before opset 11 no rounding was named: it was down when enlarging, and up when shrinking.
enum class Rounding : uint8_t { half_down, half_up, floor, ceil, legacy };
enum class Mapping : uint8_t {
  half_pixel,
  asymmetric,
  align_corners,
  pytorch_half_pixel,
  half_pixel_symmetric,
  tf_for_nearest,
  crop,
};
enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

// Upsample has only its scales, as input 1.
enum Input : uint8_t { roi_input = 1, scales_input, sizes_input, x_shape_input };

struct Options {
  Mode mode;
  Rounding rounding;
  Mapping mapping;
  Aspect aspect;
};

Options read_options(const Node& node) {
  const Attributes& attributes = node.attributes;
  const auto mode = static_cast<Mode>(attributes.choice("mode", "nearest linear cubic"));
  if (node.op->variant == variant_of(Form::upsample))
    return {mode, Rounding::legacy, Mapping::asymmetric, Aspect::stretch};
  return {mode,
          static_cast<Rounding>(
              attributes.choice("nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil")),
          static_cast<Mapping>(attributes.choice("coordinate_transformation_mode",
                                                 "half_pixel asymmetric align_corners "
                                                 "pytorch_half_pixel half_pixel_symmetric "
                                                 "tf_half_pixel_for_nn tf_crop_and_resize")),
          static_cast<Aspect>(
              attributes.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller"))};
}

void infer_resize(Inference& inference) {
  if (read_options(inference.node()).mode != Mode::nearest)
    check_type(inference.input(0).type, types::numbers);
  same_rank(inference);
}

struct Stretch {
  size_t input = 1;
  size_t output = 1;
  double scale = 1;
  // The region to crop, as shares of the axis.
  double start = 0;
  double end = 1;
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
    case Mapping::crop: {
      const double share = output == 1 ? 0.5 : x / (output - 1);
      return static_cast<float>((stretch.start + share * (stretch.end - stretch.start)) *
                                (input - 1));
    }
    case Mapping::half_pixel: break;
  }
  return static_cast<float>(centre - 0.5);
}

size_t floor_size(double size) {
  return checked_size(static_cast<int64_t>(std::min(size, 0x1p62)));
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

// Samples with no weight are left out, so that an infinity beside a position does not reach it.
Taps make_taps(Planning& p, const Stretch& stretch, const Options& options) {
  const Attributes& attributes = p.attributes();
  // To shrink without aliasing, the filter widens.
  const double density = attributes.integer("antialias") != 0 ? std::min(stretch.scale, 1.0) : 1;
  const size_t reach = floor_size(std::ceil((options.mode == Mode::cubic ? 2 : 1) / density));
  const double coefficient = attributes.real("cubic_coeff_a", -0.75f);
  const bool excludes_outside = attributes.integer("exclude_outside") != 0;
  const size_t room = byte_size(DataType::uint8, {stretch.output, reach, 2});
  auto* const counts = p.table<uint32_t>(stretch.output);
  auto* const all_rows = p.table<uint32_t>(room);
  auto* const all_weights = p.table<double>(room);
  const Taps taps{.most = 2 * reach, .counts = counts, .rows = all_rows, .weights = all_weights};
  const auto last = static_cast<double>(stretch.input - 1);
  for (size_t i = 0; i < stretch.output; ++i) {
    const double source = source_of(options.mapping, stretch, i);
    uint32_t* const rows = all_rows + i * taps.most;
    double* const weights = all_weights + i * taps.most;
    uint32_t count = 0;
    double total = 0;
    for (size_t k = 0; k < taps.most; ++k) {
      const double sample =
          std::floor(source) + 1 - static_cast<double>(reach) + static_cast<double>(k);
      const double distance = (sample - source) * density;
      const double weight = options.mode == Mode::cubic
                                ? portable::cubic_weight(distance, coefficient)
                                : portable::linear_weight(distance);
      if (weight == 0 || (excludes_outside && (sample < 0 || sample > last))) continue;
      rows[count] = static_cast<uint32_t>(std::clamp(sample, 0.0, last));
      weights[count++] = weight;
      total += weight;
    }
    for (size_t k = 0; k < count; ++k) weights[k] /= total;
    counts[i] = count;
  }
  return taps;
}

// The mix that resizes one axis of `shape`, which then becomes the shape of the result.
portable::Mix mix_along(Planning& p, Shape& shape, size_t axis, const Stretch& stretch,
                        const Options& options) {
  const kernels::AxisView view = view_around(shape, axis);
  shape[axis] = stretch.output;
  byte_size(DataType::uint8, shape);
  const Taps taps = make_taps(p, stretch, options);
  return {.most_taps = taps.most,
          .counts = taps.counts,
          .rows = taps.rows,
          .weights = taps.weights,
          .positions = stretch.output,
          .width = view.inner,
          .y_row_stride = view.inner,
          .planes = view.outer,
          .x_plane_stride = view.length * view.inner,
          .y_plane_stride = stretch.output * view.inner};
}

// Resizes `axis`, and the one after it too if `next` is given, which only the CPU can do. The
// result has a working type.
Operand interpolated(Planning& p, const Operand& given, size_t axis, const Stretch& stretch,
                     const Stretch* next, const Options& options) {
  Shape shape = given.shape;
  const portable::Mix first = mix_along(p, shape, axis, stretch, options);
  const portable::Mix second =
      next != nullptr ? mix_along(p, shape, axis + 1, *next, options) : portable::Mix{};
  const DataType type = working_type(given.type);
  // The CPU widens only the rows of bytes that it reads.
  const bool reads_bytes =
      size_of(given.type) == 1 && first.width >= portable::wide_row && !p.node().on_device;
  const Operand x = reads_bytes ? given : converted(p, given, type);
  const Operand y = p.scratch(type, shape);
  if (!p.offload(
          descriptor::Resize{.axis = view_around(x.shape, axis),
                             .output_length = stretch.output,
                             .taps = {first.most_taps, first.counts, first.rows, first.weights},
                             .x = x,
                             .y = y})) {
    emit_mix(p, x, y, first, second);
  }
  return y;
}

// The transpose of interpolated().
Operand spread(Planning& p, const Operand& dy, size_t axis, const Stretch& stretch,
               const Options& options) {
  const Operand dx =
      expanded(p, zero(dy.type), with_axis(without_axis(dy.shape, axis), axis, stretch.input));
  const kernels::AxisView view = view_around(dy.shape, axis);
  const Taps taps = make_taps(p, stretch, options);
  const size_t length = stretch.input;
  const Address in = dy.address;
  const Address out = dx.address;
  p.step([=](const StepContext& context) {
    for (size_t row = 0; row < view.outer * view.length; ++row) {
      const size_t i = row % view.length;
      const float* const from = context.at(in) + row * view.inner;
      for (size_t k = i * taps.most; k < i * taps.most + taps.counts[i]; ++k) {
        float* const to =
            context.at(out) + (row / view.length * length + taps.rows[k]) * view.inner;
        const auto weight = static_cast<float>(taps.weights[k]);
        for (size_t column = 0; column < view.inner; ++column) to[column] += weight * from[column];
      }
    }
  });
  return dx;
}

// Overwrites the positions along `axis` whose source lies outside the input.
void emit_extrapolation(Planning& p, const Operand& y, size_t axis, const Stretch& stretch) {
  const Operand fill = scalar(p, p.attributes().real("extrapolation_value", 0), y.type);
  const Strides strides = strides_of(y.shape);
  Shape slice = y.shape;
  slice[axis] = 1;
  for (size_t i = 0; i < stretch.output; ++i) {
    const float source = source_of(Mapping::crop, stretch, i);
    if (source >= 0 && source <= static_cast<float>(stretch.input - 1)) continue;
    emit_copy(p, y.type, slice, {fill.address, {}},
              {y.view({}, i * strides[axis]).address, strides});
  }
}

using Stretches = std::array<Stretch, max_rank>;

void read_scales(Planning& p, size_t input, const Shape& axes, Stretches& stretches) {
  for (size_t i = 0; i < axes.rank(); ++i) {
    Stretch& stretch = stretches[axes[i]];
    stretch.scale = wide_contents(p, input, i).real;
    if (!(stretch.scale > 0) || std::isinf(stretch.scale)) {
      fail(ErrorCode::bad_attribute, "scale {} must be positive and finite", i);
    }
    stretch.output =
        floor_size(static_cast<float>(stretch.scale * static_cast<double>(stretch.input)));
  }
}

void read_sizes(Planning& p, const Shape& axes, Aspect aspect, Stretches& stretches) {
  const Shape sizes = shape_in(p, sizes_input);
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

void read_region(Planning& p, const Shape& axes, Stretches& stretches) {
  if (!p.input(roi_input) || p.input(roi_input).elements() == 0) return;
  check_input_shape(p, roi_input, "roi", {2 * axes.rank()});
  for (size_t i = 0; i < axes.rank(); ++i) {
    Stretch& stretch = stretches[axes[i]];
    stretch.start = to_real(domain_of(p.input(roi_input).type), wide_contents(p, roi_input, i));
    stretch.end =
        to_real(domain_of(p.input(roi_input).type), wide_contents(p, roi_input, axes.rank() + i));
    if (!std::isfinite(stretch.end - stretch.start))
      fail(ErrorCode::bad_attribute, "roi must be finite");
  }
}

void plan_resize(Planning& p) {
  const Options options = read_options(p.node());
  const size_t scales = p.variant<Form>() == Form::upsample ? 1 : scales_input;
  Operand y = p.input(0);
  const Shape axes = stored_axes(p, p.attributes().integers("axes"), y.rank(), y.rank());
  const auto count_of = [&](size_t i) { return p.input(i) ? p.input(i).elements() : 0; };
  if (count_of(scales) + count_of(sizes_input) != axes.rank() ||
      (count_of(scales) > 0 && count_of(sizes_input) > 0)) {
    fail(ErrorCode::bad_shape, "either scales or sizes must be given, with {} entries",
         axes.rank());
  }
  Stretches stretches;
  const bool is_gradient = p.variant<Form>() == Form::gradient;
  const Shape original = is_gradient ? shape_in(p, x_shape_input) : y.shape;
  for (size_t axis = 0; axis < y.rank(); ++axis) stretches[axis] = {original[axis], original[axis]};
  if (count_of(scales) > 0) {
    read_scales(p, scales, axes, stretches);
  } else {
    read_sizes(p, axes, options.aspect, stretches);
  }
  Shape shape = y.shape;
  for (size_t axis = 0; axis < y.rank(); ++axis) shape[axis] = stretches[axis].output;
  if (is_gradient) check_input_shape(p, 0, "dy", shape);
  if (byte_size(y.type, shape) == 0)
    return p.set_output(0, expanded(p, zero(y.type), is_gradient ? original : shape));

  const bool crops = options.mapping == Mapping::crop;
  if (crops) read_region(p, axes, stretches);
  const auto is_changed = [](const Stretch& stretch) {
    return stretch.scale != 1 || stretch.input != stretch.output || stretch.start != 0 ||
           stretch.end != 1;
  };
  if (std::none_of(stretches.begin(), stretches.end(), is_changed)) return p.set_output(0, y);

  // Axes that shrink go first, so that no pass outgrows both ends. They go from the outermost, and
  // those that grow from the innermost, so that the largest passes move long rows.
  for (size_t pass = 0; pass < 2 * y.rank(); ++pass) {
    const size_t axis = pass < y.rank() ? pass : 2 * y.rank() - 1 - pass;
    const Stretch& stretch = stretches[axis];
    const bool shrinks = (stretch.output < stretch.input) != is_gradient;
    if (!is_changed(stretch) || shrinks != (pass < y.rank())) continue;
    if (options.mode == Mode::nearest) {
      y = neighbours(p, y, axis, stretch, options.mapping, options.rounding);
    } else if (is_gradient) {
      y = spread(p, y, axis, stretch, options);
    } else {
      // Two neighbouring axes shrink in one pass, without a large tensor between them.
      const bool takes_next = shrinks && axis + 1 < y.rank() && !p.node().on_device &&
                              stretches[axis + 1].output < stretches[axis + 1].input;
      y = interpolated(p, y, axis, stretch, takes_next ? &stretches[axis + 1] : nullptr, options);
      if (takes_next) ++pass;
    }
  }
  for (size_t axis = 0; crops && axis < y.rank(); ++axis)
    emit_extrapolation(p, y, axis, stretches[axis]);
  p.set_output(0, options.mode == Mode::nearest ? y : from_working_type(p, y, p.input(0).type));
}

constexpr const char* attributes =
    "antialias:int axes:ints coordinate_transformation_mode:string keep_aspect_ratio_policy:string "
    "mode:string "
    "nearest_mode:string cubic_coeff_a:float exclude_outside:int extrapolation_value:float";

constexpr Operator operators[] = {
    {.name = "Resize",
     .engine = Engine::lite,
     .inputs = "x:T roi:any? scales:float32? sizes:index?",
     .outputs = "y:T",
     .types = types::numbers | types::boolean,
     .attributes = attributes,
     .infer = infer_resize,
     .plan = plan_resize,
     .primitive = Primitive::resize,
     .layout = Layout::axes},
    {.name = "fourlane.ResizeGrad",
     .inputs = "dy:T roi:any? scales:float32? sizes:index? x_shape:int64",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = attributes,
     .infer = same_rank,
     .plan = plan_resize,
     .variant = variant_of(Form::gradient)},
    {.name = "Upsample",
     .engine = Engine::lite,
     .inputs = "x:T scales:float32",
     .outputs = "y:T",
     .types = types::numbers | types::boolean,
     .attributes = "mode:string",
     .infer = infer_resize,
     .plan = plan_resize,
     .variant = variant_of(Form::upsample),
     .primitive = Primitive::resize,
     .layout = Layout::axes},
};

}  // namespace

FOURLANE_FAMILY(resize_operators, operators)

}  // namespace fourlane
