// GridSample, and AffineGrid, which makes grids for it.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/conv/window.h"
#include "ops/image/interpolation.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;
using portable::Border;
using portable::Sampling;

// Opset 16 says "bilinear" and "bicubic".
Sampling mode_of(const Attributes& attributes) {
  return static_cast<Sampling>(
      attributes.choice("mode", "linear nearest cubic bilinear nearest bicubic") % 3);
}

Border border_of(const Attributes& attributes) {
  return static_cast<Border>(attributes.choice("padding_mode", "zeros border reflection"));
}

struct GridSample {
  portable::Sampler sampler;
  // For one image, without its taps and with all of its points.
  portable::Mix layout;
  size_t images, image_bytes, result_bytes;
  DataType type, grid_type;
  Address in, grid, out;

  void operator()(const StepContext& context) const {
    const size_t points = layout.positions;
    const size_t batch = portable::batch_points(sampler);
    const size_t batches = (points - 1) / batch + 1;
    portable::MixKernel* const kernel = portable::mix_kernel(layout, type == DataType::float64);
    const auto sample_batches = [&](size_t first, size_t last, size_t /*thread*/) {
      portable::Samples samples;
      portable::Mix mix = layout;
      mix.counts = samples.counts;
      mix.rows = samples.rows;
      mix.weights = samples.weights;
      for (size_t i = first; i < last; ++i) {
        const size_t image = i / batches;
        const size_t point = i % batches * batch;
        mix.positions = std::min(batch, points - point);
        by_real(grid_type, [&]<class Real>(Real) {
          portable::place_points(sampler,
                                 context.at<Real>(grid) + (image * points + point) * sampler.rank,
                                 mix.positions, samples);
        });
        portable::find_taps(sampler, mix.positions, samples);
        kernel(mix, context.at<std::byte>(in) + image * image_bytes,
               context.at<std::byte>(out) + image * result_bytes +
                   point * mix.y_row_stride * size_of(type));
      }
    };
    context.split(images * batches,
                  uint64_t{batch} * layout.most_taps * (layout.planes * layout.width + 8),
                  sample_batches);
  }
};

void infer_grid_sample(Inference& inference) {
  mode_of(inference.attributes());
  border_of(inference.attributes());
  check_type(inference.input(1).type, types::floats);
  infer_window(inference, inference.input(0).rank);
}

void plan_grid_sample(Planning& p) {
  const Operand& given = p.input(0);
  const size_t rank = given.rank() - 2;
  if (given.rank() < 3)
    fail(ErrorCode::bad_shape, "it needs at least 3 axes, but there are {}", given.rank());
  if (rank > portable::Sampler::max_rank) fail(ErrorCode::unsupported, "{} spatial axes", rank);
  check_input_rank(p, 1, "the grid", given.rank());
  // [images, output sizes...]
  Shape positions = p.input(1).shape.part(0, rank + 1);
  positions[0] = given.shape[0];
  check_input_shape(p, 1, "the grid", with_axis(positions, rank + 1, rank));
  portable::Sampler sampler{.mode = mode_of(p.attributes()),
                            .border = border_of(p.attributes()),
                            .aligns_corners = p.attributes().integer("align_corners") != 0,
                            .rank = rank};
  for (size_t axis = 0; axis < rank; ++axis) sampler.sizes[axis] = given.shape[rank + 1 - axis];

  const size_t channels = given.shape[1];
  const size_t pixels = given.shape.elements(2, given.rank());
  const size_t points = positions.elements(1, rank + 1);
  const size_t taps = portable::most_taps(sampler);
  // Whole vectors of channels repay two transposes, if most pixels are read more than once.
  const bool puts_channels_last =
      channels >= portable::wide_row && taps > 1 && uint64_t{points} * taps > uint64_t{2} * pixels;
  const size_t channel_axis = puts_channels_last ? rank + 1 : 1;
  const Operand x = converted(p, moved_axis(p, given, 1, channel_axis), working_type(given.type));
  const Operand y = p.scratch(x.type, with_axis(positions, channel_axis, channels));
  const Operand grid = converted(p, p.input(1), working_type(p.input(1).type));
  const size_t width = puts_channels_last ? channels : 1;
  if (y.elements() > 0) {
    p.step(GridSample{.sampler = sampler,
                      .layout = {.most_taps = taps,
                                 .positions = points,
                                 .width = width,
                                 .y_row_stride = width,
                                 .planes = channels / width,
                                 .x_plane_stride = pixels,
                                 .y_plane_stride = points},
                      .images = positions[0],
                      .image_bytes = x.bytes() / positions[0],
                      .result_bytes = y.bytes() / positions[0],
                      .type = x.type,
                      .grid_type = grid.type,
                      .in = x.address,
                      .grid = grid.address,
                      .out = y.address});
  }
  p.set_output(0, moved_axis(p, from_working_type(p, y, given.type), channel_axis, 1));
}

void infer_affine_grid(Inference& inference) { inference.set_rank(inference.constant_length(1)); }

// The coordinate of pixel `i` of `length`, from -1 to 1.
double coordinate_of(size_t i, size_t length, bool aligns_corners) {
  const auto at = static_cast<double>(i);
  const auto size = static_cast<double>(length);
  return (aligns_corners ? 2 * at / std::max(size - 1, 1.0) : (2 * at + 1) / size) - 1;
}

// For each matrix, the terms that make up a row of the grid: [matrices, rank, width, rank]. The
// first is theta times (x, 0, 0, 1), and the others are the columns of theta for y and for z.
Operand affine_terms(Planning& p, const Operand& theta, size_t width, bool aligns_corners) {
  const size_t matrices = theta.shape[0];
  const size_t rank = theta.shape[1];
  const Operand terms = p.scratch(theta.type, {matrices, rank, width, rank});
  auto* const xs = p.table<double>(width);
  for (size_t i = 0; i < width; ++i) xs[i] = coordinate_of(i, width, aligns_corners);
  const DataType type = theta.type;
  const Address in = theta.address;
  const Address out = terms.address;
  p.step([=](const StepContext& context) {
    by_real(type, [&]<class Real>(Real) {
      for (size_t i = 0; i < matrices * rank; ++i) {
        const Real* const factors = context.at<Real>(in) + i * (rank + 1);
        Real* const to = context.at<Real>(out) + i / rank * rank * width * rank + i % rank;
        for (size_t x = 0; x < width; ++x)
          to[x * rank] = static_cast<Real>(factors[0] * xs[x] + factors[rank]);
        for (size_t x = width; x < rank * width; ++x) to[x * rank] = factors[x < 2 * width ? 1 : 2];
      }
    });
  });
  return terms;
}

// Each point is theta times (x, y, ..., 1), so each row is a mix of the terms by (1, y, z).
void plan_affine_grid(Planning& p) {
  const Shape size = shape_in(p, 1);
  if (size.rank() != 4 && size.rank() != 5)
    fail(ErrorCode::bad_shape, "the size must have 4 or 5 entries, but is {}", size);
  const Shape image = size.part(2, size.rank());
  const size_t rank = image.rank();
  check_input_shape(p, 0, "theta", {size[0], rank, rank + 1});
  const Operand y = p.output(0, with_axis(with_axis(image, rank, rank), 0, size[0]));
  if (y.elements() == 0) return;
  const bool aligns_corners = p.attributes().integer("align_corners") != 0;
  const size_t height = image[rank - 2];
  const size_t rows = image.elements(0, rank - 1);
  auto* const counts = p.table<uint32_t>(rows);
  auto* const terms = p.table<uint32_t>(rows * rank);
  auto* const weights = p.table<double>(rows * rank);
  for (size_t row = 0; row < rows; ++row) {
    const double factors[] = {1, coordinate_of(row % height, height, aligns_corners),
                              coordinate_of(row / height, image[0], aligns_corners)};
    counts[row] = static_cast<uint32_t>(rank);
    for (uint32_t term = 0; term < rank; ++term) {
      terms[row * rank + term] = term;
      weights[row * rank + term] = factors[term];
    }
  }
  const size_t width = image.back() * rank;
  emit_mix(p, affine_terms(p, p.input(0), image.back(), aligns_corners), y,
           {.most_taps = rank,
            .counts = counts,
            .rows = terms,
            .weights = weights,
            .positions = rows,
            .width = width,
            .y_row_stride = width,
            .planes = size[0],
            .x_plane_stride = rank * width,
            .y_plane_stride = rows * width});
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
