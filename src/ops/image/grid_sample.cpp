// GridSample, and AffineGrid, which makes grids for it.
#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/conv/window.h"
#include "ops/image/neighbourhood.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

enum class Border : uint8_t { zeros, edge, reflection };

// Opset 16 says "bilinear" and "bicubic".
Sampling mode_of(const Attributes& attributes) {
  return static_cast<Sampling>(
      attributes.choice("mode", "linear nearest cubic bilinear nearest bicubic") % 3);
}

Border border_of(const Attributes& attributes) {
  return static_cast<Border>(attributes.choice("padding_mode", "zeros border reflection"));
}

struct GridSample {
  Sampling mode;
  Border border;
  bool aligns_corners, grid_is_float32;
  // The spatial sizes of the input.
  Shape image;
  // `points` counts those of one image.
  size_t batch, points;
  RowTable pixels, results;
  Address grid;

  // Brings a coordinate into an axis of `size`, unless the padding is zeros.
  double reflected_or_clamped(double x, double size) const {
    if (border == Border::zeros) return x;
    const double margin = aligns_corners ? 0 : 0.5;
    if (const double span = size - 1 + 2 * margin; border == Border::reflection && span > 0) {
      x = span - std::fabs(std::fmod(std::fabs(x + margin), 2 * span) - span) - margin;
    }
    return x < 0 ? 0 : x > size - 1 ? size - 1 : x;
  }

  // From the grid's range, -1 to 1. A float32 grid is scaled in float32, since the rounding decides
  // which pixel is the nearest.
  template <class Real>
  Real to_pixels(Real x, Real size) const {
    return aligns_corners ? (x + 1) / 2 * (size - 1) : ((x + 1) * size - 1) / 2;
  }

  void operator()(const StepContext& context) const {
    for (size_t i = 0; i < batch * points; ++i) {
      Neighbourhood around;
      for (size_t axis = 0; axis < image.rank(); ++axis) {
        const auto size = static_cast<double>(image[axis]);
        const double given = context.at<double>(grid)[(i + 1) * image.rank() - 1 - axis];
        double position = grid_is_float32
                              ? to_pixels(static_cast<float>(given), static_cast<float>(size))
                              : to_pixels(given, size);
        if (mode == Sampling::nearest) position = std::nearbyint(position);
        if (mode != Sampling::cubic) position = reflected_or_clamped(position, size);
        around.add_axis(mode, position, image[axis],
                        [&](double sample) { return reflected_or_clamped(sample, size); });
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
  const Address coordinates = converted(p, grid, DataType::float64).address;
  p.step(GridSample{.mode = mode_of(p.attributes()),
                    .border = border_of(p.attributes()),
                    .aligns_corners = p.attributes().integer("align_corners") != 0,
                    .grid_is_float32 = grid.type != DataType::float64,
                    .image = x.shape.part(1, x.rank() - 1),
                    .batch = shape[0],
                    .points = shape.elements(1, x.rank() - 1),
                    .pixels = {x.type, shape.back(), x.address},
                    .results = {x.type, shape.back(), y.address},
                    .grid = coordinates});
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
  const bool aligns_corners = p.attributes().integer("align_corners") != 0;
  const Address out = points.address;
  p.step([=](const StepContext& context) {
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
  const Operand coordinates = converted(p, points, theta.type);
  const Operand matrices = transposed(p, theta, {0, 2, 1});
  const Operand y = multiplied(p, coordinates, matrices);
  p.set_output(0, y.view(with_axis(with_axis(image, rank, rank), 0, size[0])));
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
};

}  // namespace

FOURLANE_FAMILY(grid_sample_operators, operators)

}  // namespace fourlane
