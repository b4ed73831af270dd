// Reading an image between its pixels, at places that the data gives.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/common/copy.h"
#include "ops/conv/window.h"
#include "ops/elementwise/elementwise.h"
#include "ops/image/interpolation.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

enum class Mode : uint8_t { linear, nearest, cubic };
enum class Border : uint8_t { zeros, edge, reflection };

constexpr size_t taps_per_axis = 4;

// The pixels around a point, and their weights. Each axis in turn spreads them further.
class Neighbourhood {
 public:
  explicit Neighbourhood(double weight = 1) { weights_[0] = weight; }

  // place(sample) gives the pixel that a whole coordinate reads, or a negative number for none.
  template <class Place>
  void spread(Mode mode, double position, size_t size, Place place) {
    uint32_t rows[taps_per_axis];
    double weights[taps_per_axis];
    size_t count = 0;
    for (int k = -1; k < int{taps_per_axis} - 1; ++k) {
      const double sample = std::floor(position) + k;
      // Far away, `sample` no longer holds k.
      const double distance = k - (position - std::floor(position));
      const double weight =
          mode == Mode::cubic ? cubic_weight(distance, -0.75) : linear_weight(distance);
      const double pixel = weight != 0 ? place(sample) : -1;
      if (!(pixel >= 0 && pixel < static_cast<double>(size))) continue;
      rows[count] = static_cast<uint32_t>(pixel);
      weights[count++] = weight;
    }
    // A NaN coordinate gives NaN.
    if (std::isnan(position) && size > 0) {
      rows[0] = 0;
      weights[count++] = position;
    }
    for (size_t i = count_ * count; i-- > 0;) {
      rows_[i] = static_cast<uint32_t>(rows_[i / count] * size + rows[i % count]);
      weights_[i] = weights_[i / count] * weights[i % count];
    }
    count_ *= count;
  }

  // Linear, with zeros outside.
  void spread(double position, size_t size) {
    spread(Mode::linear, position, size, [](double sample) { return sample; });
  }

  void mix(const StepContext& context, const RowTable& pixels, size_t first, std::byte* to) const {
    pixels.mix(context, first, count_, rows_, weights_, to);
  }

 private:
  static constexpr size_t most = taps_per_axis * taps_per_axis * taps_per_axis;
  size_t count_ = 1;
  uint32_t rows_[most] = {};
  double weights_[most];
};

// Opset 16 had other names for two of them.
Mode mode_of(const Attributes& attributes) {
  return static_cast<Mode>(
      attributes.choice("mode", "linear nearest cubic bilinear nearest bicubic") % 3);
}

Border border_of(const Attributes& attributes) {
  return static_cast<Border>(attributes.choice("padding_mode", "zeros border reflection"));
}

struct GridSample {
  Mode mode;
  Border border;
  bool aligns_corners, is_single;
  Shape image;
  size_t batch, points;
  RowTable pixels, results;
  Address grid;

  // Where a coordinate outside an axis reads.
  double brought_in(double x, double size) const {
    if (border == Border::zeros) return x;
    const double margin = aligns_corners ? 0 : 0.5;
    if (const double span = size - 1 + 2 * margin; border == Border::reflection && span > 0) {
      x = span - std::fabs(std::fmod(std::fabs(x + margin), 2 * span) - span) - margin;
    }
    return x < 0 ? 0 : x > size - 1 ? size - 1 : x;
  }

  // A float32 grid is scaled in float32, since that decides which pixel is the nearest.
  template <class Real>
  Real scaled(Real x, Real size) const {
    return aligns_corners ? (x + 1) / 2 * (size - 1) : ((x + 1) * size - 1) / 2;
  }

  void operator()(const StepContext& context) const {
    for (size_t i = 0; i < batch * points; ++i) {
      Neighbourhood around;
      for (size_t axis = 0; axis < image.rank(); ++axis) {
        const auto size = static_cast<double>(image[axis]);
        const double given = context.at<double>(grid)[(i + 1) * image.rank() - 1 - axis];
        double position = is_single ? scaled(static_cast<float>(given), static_cast<float>(size))
                                    : scaled(given, size);
        if (mode == Mode::nearest) position = std::nearbyint(position);
        if (mode != Mode::cubic) position = brought_in(position, size);
        around.spread(mode, position, image[axis],
                      [&](double sample) { return brought_in(sample, size); });
      }
      around.mix(context, pixels, i / points * image.elements(), results.row(context, i));
    }
  }
};

void infer_grid_sample(Inference& inference) {
  mode_of(inference.attributes());
  border_of(inference.attributes());
  check_type(inference.input(1).type, types::floats);
  infer_window(inference, inference.input(0).rank);
}

void plan_grid_sample(Planning& p) {
  const Operand x = converted(p, channels_last_input(p), working_type(p.input(0).type));
  const Operand& grid = p.input(1);
  check_input_rank(p, 1, "the grid", x.rank());
  Shape shape = grid.shape;
  shape[0] = x.shape[0];
  shape[x.rank() - 1] = x.rank() - 2;
  check_input_shape(p, 1, "the grid", shape);
  shape[x.rank() - 1] = x.shape.back();
  const Operand y = p.scratch(x.type, shape);
  p.step(GridSample{mode_of(p.attributes()),
                    border_of(p.attributes()),
                    p.attributes().integer("align_corners") != 0,
                    grid.type != DataType::float64,
                    x.shape.part(1, x.rank() - 1),
                    shape[0],
                    shape.elements(1, x.rank() - 1),
                    {x.type, shape.back(), x.address},
                    {x.type, shape.back(), y.address},
                    converted(p, grid, DataType::float64).address});
  set_channels_last_output(p, from_working_type(p, y, p.input(0).type));
}

void infer_affine_grid(Inference& inference) { inference.set_rank(inference.constant_length(1)); }

// Each point is theta times (x, y, ..., 1).
void plan_affine_grid(Planning& p) {
  const Shape size = shape_in(p, 1);
  if (size.rank() != 4 && size.rank() != 5)
    fail(ErrorCode::bad_shape, "the size must have 4 or 5 entries, but is {}", size);
  const Shape image = size.part(2, size.rank());
  const size_t rank = image.rank();
  check_input_shape(p, 0, "theta", {size[0], rank, rank + 1});
  const Operand points =
      p.scratch(DataType::float64, {byte_size(DataType::uint8, image), rank + 1});
  p.step([image, rank, aligns_corners = p.attributes().integer("align_corners") != 0,
          out = points.address](const StepContext& context) {
    auto* point = context.at<double>(out);
    for (size_t i = 0; i < image.elements(); ++i) {
      for (size_t axis = rank, rest = i; axis-- > 0; rest /= image[axis]) {
        const auto at = static_cast<double>(rest % image[axis]);
        const auto length = static_cast<double>(image[axis]);
        *point++ =
            (aligns_corners ? 2 * at / std::max(length - 1, 1.0) : (2 * at + 1) / length) - 1;
      }
      *point++ = 1;
    }
  });
  const Operand& theta = p.input(0);
  const Operand y =
      multiplied(p, converted(p, points, theta.type), transposed(p, theta, {0, 2, 1}));
  p.set_output(0, y.view(with_axis(with_axis(image, rank, rank), 0, size[0])));
}

// Writes out each window of a deformable convolution, as weighted_windows() takes them.
struct DeformedWindows {
  Geometry geometry;
  size_t batch, groups, offset_groups, runs;
  // The channels are cut into runs that lie within one group of each kind. The image is
  // [batch, runs, pixels, channels of a run].
  RowTable pixels, windows;
  Address offsets, mask;

  void operator()(const StepContext& context) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t taps = z.kernel * y.kernel * x.kernel;
    const size_t places = z.output * y.output * x.output;
    const size_t runs_in_group = runs / groups;
    for (size_t row = 0; row < runs * batch * places * taps; ++row) {
      const size_t tap = row / runs_in_group % taps;
      const size_t place = row / runs_in_group / taps % places;
      const size_t image = row / runs_in_group / taps / places;
      const size_t run = image / batch * runs_in_group + row % runs_in_group;
      const size_t plane =
          (image % batch * offset_groups + run / (runs / offset_groups)) * taps + tap;
      const double* const factors = context.at<double>(mask);
      Neighbourhood around(factors != nullptr ? factors[plane * places + place] : 1);
      for (size_t i = 0, later_taps = taps, later_places = places; i < geometry.rank; ++i) {
        const kernels::WindowAxis& axis = geometry.axis(i);
        later_taps /= axis.kernel;
        later_places /= axis.output;
        const size_t padded = place / later_places % axis.output * axis.stride +
                              tap / later_taps % axis.kernel * axis.dilation;
        const double shift =
            context.at<double>(offsets)[(plane * geometry.rank + i) * places + place];
        around.spread(static_cast<double>(padded) - static_cast<double>(axis.pad_begin) + shift,
                      axis.input);
      }
      around.mix(context, pixels, (image % batch * runs + run) * z.input * y.input * x.input,
                 windows.row(context, row));
    }
  }
};

void plan_deform_conv(Planning& p) {
  enum Input : uint8_t { data, weights, offsets, bias, mask };
  const Operand& x = p.input(data);
  const Shape& filters = p.input(weights).shape;
  const size_t groups = group_count(p, filters);
  check_input_rank(p, data, "the input", filters.rank());
  const size_t batch = x.shape[0];
  const size_t channels = x.shape[1];
  const Geometry geometry =
      convolution_geometry(p, with_axis(without_axis(x.shape, 1), x.rank() - 1, channels), filters);
  const size_t offset_groups = positive_attribute(p, "offset_group", 1);
  if (channels == 0 || channels % offset_groups != 0) {
    fail(ErrorCode::bad_attribute, "offset_group {} does not divide {} channels", offset_groups,
         channels);
  }
  const Shape places = without_axis(geometry.output_shape(batch, 1), x.rank() - 1);
  const size_t planes = offset_groups * filters.elements(2, filters.rank());
  check_input_shape(p, offsets, "the offsets",
                    with_axis(places, 1, byte_size(DataType::uint8, {planes, geometry.rank})));
  check_input_shape(p, mask, "the mask", with_axis(places, 1, planes));
  check_input_shape(p, bias, "the bias", {filters[0]});

  const size_t runs = std::lcm(groups, offset_groups);
  const Operand image = transposed(
      p, x.view({batch, runs, channels / runs, x.shape.elements(2, x.rank())}), {0, 1, 3, 2});
  const Operand windows = p.scratch(
      x.type,
      with_axis(with_axis(places, places.rank(), filters.elements(1, filters.rank())), 0, groups));
  p.step(DeformedWindows{
      geometry,
      batch,
      groups,
      offset_groups,
      runs,
      {x.type, channels / runs, image.address},
      {x.type, channels / runs, windows.address},
      converted(p, p.input(offsets), DataType::float64).address,
      p.input(mask) ? converted(p, p.input(mask), DataType::float64).address : Address()});
  const Operand y = weighted_windows(p, windows, p.input(weights));
  if (p.input(bias)) emit_binary(p, kernels::Binary::add, y, p.input(bias), y);
  set_channels_last_output(p, y);
}

constexpr Operator operators[] = {
    {.name = "GridSample",
     .inputs = "x:T grid:any",
     .outputs = "y:T",
     .types = types::numbers | types::boolean,
     .attributes = "align_corners:int mode:string padding_mode:string",
     .infer = infer_grid_sample,
     .plan = plan_grid_sample},
    {.name = "AffineGrid",
     .inputs = "theta:T size:int64",
     .outputs = "grid:T",
     .types = types::reals,
     .attributes = "align_corners:int",
     .infer = infer_affine_grid,
     .plan = plan_affine_grid},
    {.name = "DeformConv",
     .inputs = "x:T weights:T offsets:T bias:T? mask:T?",
     .outputs = "y:T",
     .types = types::reals,
     .attributes =
         "dilations:ints group:int kernel_shape:ints offset_group:int pads:ints strides:ints",
     .infer = infer_convolution,
     .plan = plan_deform_conv},
};

}  // namespace

std::span<const Operator> sampling_operators() { return operators; }

}  // namespace fourlane
