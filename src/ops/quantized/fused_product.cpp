// Matrix products and convolutions of 8-bit values, fused with their epilogue. The type of the
// output says what that is:
//   int32         The sums themselves.
//   float32       The sums are scaled, and then have the epilogue of a float product.
//   int8, uint8   The sums are scaled, clamped to "low" and "high", rounded, and added to the
//                 attribute "zero_point".
#include <algorithm>
#include <optional>

#include "graph/product_inputs.h"
#include "ops/common/wide.h"
#include "ops/conv/conv.h"
#include "ops/conv/quantized_window.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

using kernels::QuantizedEpilogue;

Operand packed_weights(Planning& p, const Operand& values, const kernels::Packing& shape,
                       size_t count) {
  kernels::QuantizedPacking packing{shape, count, shape.depth * shape.columns * shape.taps,
                                    values.type == DataType::int8, p.kernels().byte_dot()};
  const uint64_t bytes = p.kernels().measure_quantized(
      packing, values.is_known() ? reinterpret_cast<const uint8_t*>(values.known_data()) : nullptr);
  Operand panels = p.scratch(values.type, {checked_size(static_cast<int64_t>(bytes))});
  panels.shape = values.shape;
  const Address in = values.address;
  const Address out = panels.address;
  p.step([=](const StepContext& context) {
    context.kernels.pack_quantized(packing, context.at<uint8_t>(in), context.at<std::byte>(out));
  });
  // Weights of depth 0 have no elements, but the step must still write their header.
  p.keep_steps();
  return panels;
}

Operand pack_matrices(Planning& p, const Operand& b) {
  return packed_weights(p, b, matrix_packing(b.shape),
                        b.shape.elements(0, std::max<size_t>(b.rank(), 2) - 2));
}

Operand pack_filters(Planning& p, const Operand& filters) {
  const size_t groups = group_count(p, filters.shape);
  if (filters.type == DataType::float32) return packed_depthwise(p, filters);
  return packed_weights(p, filters, filter_packing(filters.shape, groups), groups);
}

void check_column_count(const Planning& p, ProductInput i, const char* name, size_t columns) {
  if (const size_t count = p.input(i).elements(); count != 1 && count != columns)
    fail(ErrorCode::bad_shape, "{} must have 1 or {} elements, but has {}", name, columns, count);
}

// `given` with an element for each column. It may have one for all of them, or be absent.
Operand for_each_column(Planning& p, const Operand& given, size_t columns) {
  return !given || given.elements() == columns ? given : expanded(p, given.view({}), {columns});
}

// Whether the weights' zero points are known to be the middle of their type's range.
bool is_middle(const Operand& zero_points) {
  const std::byte middle{zero_points.type == DataType::int8 ? uint8_t{0} : uint8_t{128}};
  return zero_points.is_known() &&
         std::all_of(zero_points.known_data(), zero_points.known_data() + zero_points.elements(),
                     [&](std::byte byte) { return byte == middle; });
}

// The weights' zero points as kernels::QuantizedGemm takes them: an int32 for each column, less 128
// if the weights are unsigned. Null if they are known to be 0 in that form.
Address signed_weight_zero_points(Planning& p, size_t columns) {
  const bool is_signed = p.input(weights).type == DataType::int8;
  const Operand given =
      p.input(weight_zero_points) ? p.input(weight_zero_points) : zero(p.input(weights).type);
  if (is_middle(given)) return {};
  const Operand wide = converted(p, given, DataType::int32);
  if (!is_signed) emit_binary(p, kernels::Binary::subtract, wide, scalar(p, 128, wide.type), wide);
  return for_each_column(p, wide, columns).address;
}

// What a step needs for its epilogue.
struct EpilogueOperands {
  // What is known while planning. Its pointers are null.
  QuantizedEpilogue constants;
  Address offsets, scales, bias, residual, out;
  Activations activations;

  // The kernel's parameters for the results from element `at` on, which lies in `column`.
  QuantizedEpilogue from(const StepContext& context, size_t column, size_t at) const {
    QuantizedEpilogue part = constants;
    if (const auto* const list = context.at<const int32_t>(offsets)) part.offsets = list + column;
    part.scales = context.optional(scales, column);
    part.bias = context.optional(bias, column);
    part.residual = context.optional(residual, at);
    return part;
  }
  void* output_at(const StepContext& context, size_t at) const {
    return context.at<std::byte>(out) +
           at * (constants.kind == QuantizedEpilogue::Kind::quantized ? 1 : 4);
  }
};

// The result of the node's product, and what follows its sums.
class IntegerResult {
 public:
  IntegerResult(Planning& p, const Shape& shape, size_t columns) : p_(p), columns_(columns) {
    check_scalar(p, zero_point, "the input's zero point");
    check_column_count(p, offsets, "the bias", columns);
    check_column_count(p, scales, "the scale", columns);
    check_column_count(p, weight_zero_points, "the weights' zero point", columns);
    const Attributes& attributes = p.attributes();
    scaling = {p.input(zero_point), p.input(weight_zero_points), p.input(offsets), p.input(scales),
               static_cast<int32_t>(attributes.integer("zero_point"))};
    // Exporters often write these zeros out, and a kernel is faster without them.
    if (scaling.weight_zero_points.type == DataType::int8 && is_middle(scaling.weight_zero_points))
      scaling.weight_zero_points = {};
    if (p.output_type() == DataType::float32) {
      y = floats_.emplace(p, shape, columns).product;
      epilogue = floats_->in_kernel;
      return;
    }
    y = p.scratch(p.output_type(), shape);
    if (y.type == DataType::int32) return;
    check_input_shape(p, bias, "the bias", {columns});
    epilogue.bias = p.input(bias);
    epilogue.clamp = {attributes.real("low", epilogue.clamp.low),
                      attributes.real("high", epilogue.clamp.high)};
  }

  // What the CPU's steps need to fill `y`.
  EpilogueOperands for_steps() const {
    using Kind = QuantizedEpilogue::Kind;
    const Kind kind = floats_                     ? Kind::floats
                      : y.type == DataType::int32 ? Kind::sums
                                                  : Kind::quantized;
    return {.constants = {.kind = kind,
                          .clamp = epilogue.clamp,
                          .zero_point = scaling.y_zero_point,
                          .is_signed = y.type == DataType::int8},
            .offsets = for_each_column(p_, scaling.offsets, columns_).address,
            .scales = for_each_column(p_, scaling.scales, columns_).address,
            .bias = epilogue.bias.address,
            .residual = epilogue.residual.address,
            .out = y.address,
            .activations = Activations(epilogue.activations)};
  }

  // Once `y` is filled: emits what the product's kernel could not do, and returns the node's
  // result.
  Operand emit_rest() { return floats_ ? floats_->emit_rest() : y; }

  descriptor::IntegerScaling scaling;
  descriptor::Epilogue epilogue;
  Operand y;

 private:
  Planning& p_;
  size_t columns_;
  std::optional<Epilogue> floats_;
};

// Runs products of one shape, in pieces whose rows fit the scratch of one thread.
class QuantizedProducts {
 public:
  // Where one product's operands are.
  struct Location {
    size_t a;       // Its first element of the input.
    size_t matrix;  // The number of its packed matrix.
    size_t column;  // Its first column among the output's.
    size_t c;       // Its first element of the output.
  };

  QuantizedProducts(Planning& p, const kernels::Gemm& gemm, size_t count, const Operand& a,
                    const EpilogueOperands& epilogue)
      : gemm_(gemm),
        count_(count),
        quantization_(a.type, {}, p.input(zero_point)),
        a_(a.address),
        epilogue_(epilogue) {
    packed_ = p.packed_input(weights).address;
    zero_points_ = signed_weight_zero_points(p, gemm.c_stride);
    constexpr size_t staged_bytes = 512 * 1024;
    const size_t row_bytes =
        checked_size(static_cast<int64_t>(kernels::quantized_row_bytes(gemm.depth * gemm.taps)));
    const size_t parts = p.threads() == 1 ? 1 : (2 * p.threads() + count - 1) / count;
    // Each thread reads all of the smaller factor, and its own share of the larger.
    const bool cuts_rows = gemm.rows >= gemm.columns;
    const size_t max_rows = std::clamp<size_t>(staged_bytes / row_bytes, 32, 256);
    rows_ = part_size(gemm.rows,
                      std::max((gemm.rows + max_rows - 1) / max_rows, cuts_rows ? parts : 1), 4);
    columns_ = part_size(gemm.columns, cuts_rows ? 1 : parts, p.kernels().panel_width);
    const Operand scratch = p.scratch(DataType::uint8, {p.threads(), rows_, row_bytes});
    scratch_ = scratch.address;
    scratch_bytes_ = rows_ * row_bytes;
  }

  // locate(i) gives the Location of product i.
  template <class Locate>
  void run(const StepContext& context, const Locate& locate) const {
    const size_t row_pieces = (gemm_.rows + rows_ - 1) / rows_;
    const size_t pieces = row_pieces * ((gemm_.columns + columns_ - 1) / columns_);
    context.split(count_ * pieces, cost_of(gemm_) / 2 / pieces,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t i = first; i < last; ++i)
                      run_piece(context, locate(i / pieces), i % row_pieces * rows_,
                                i % pieces / row_pieces * columns_, thread);
                  });
  }

 private:
  // The size of each of `parts` equal parts, rounded up to a whole `unit`.
  static size_t part_size(size_t size, size_t parts, size_t unit) {
    return ((size + parts - 1) / parts + unit - 1) / unit * unit;
  }

  void run_piece(const StepContext& context, const Location& location, size_t row, size_t column,
                 size_t thread) const {
    const size_t width = context.kernels.panel_width;
    const kernels::Quantization quantization = quantization_.read(context);
    kernels::QuantizedGemm piece{
        gemm_, location.matrix * ((gemm_.columns + width - 1) / width) + column / width,
        quantization.zero_point, quantization.is_signed, context.at<int32_t>(zero_points_)};
    if (piece.weight_zero_points != nullptr) piece.weight_zero_points += location.column + column;
    kernels::Gemm& shape = piece.shape;
    shape.first_row = row;
    shape.rows = std::min(rows_, gemm_.rows - row);
    shape.columns = std::min(columns_, gemm_.columns - column);
    const size_t at = location.c + row * shape.c_stride + column;
    context.kernels.quantized_gemm(piece, context.at<uint8_t>(a_) + location.a,
                                   context.at<std::byte>(packed_),
                                   epilogue_.from(context, location.column + column, at),
                                   context.at<std::byte>(scratch_) + thread * scratch_bytes_,
                                   epilogue_.output_at(context, at));
    epilogue_.activations.apply(context, static_cast<float*>(epilogue_.output_at(context, at)),
                                shape.rows, shape.columns, shape.c_stride);
  }

  kernels::Gemm gemm_;
  size_t count_;
  QuantizationParameters quantization_;
  Address a_, packed_, zero_points_, scratch_;
  EpilogueOperands epilogue_;
  size_t rows_, columns_, scratch_bytes_;
};

void emit_matmul(Planning& p, const Batch& batch, const EpilogueOperands& epilogue) {
  const kernels::Gemm gemm{batch.rows, batch.columns, batch.depth, batch.row_stride, batch.columns};
  const QuantizedProducts products(p, gemm, batch.batch.elements(), p.input(data), epilogue);
  p.step([batch, products](const StepContext& context) {
    products.run(context, [&](size_t i) {
      return QuantizedProducts::Location{.a = batch.a_offset(i),
                                         .matrix = batch.b_number(i),
                                         .column = 0,
                                         .c = i * batch.rows * batch.columns};
    });
  });
}

void plan_matmul(Planning& p) {
  const View a = permuted(p.input(data));
  const Batch batch(a, p.input(weights).shape);
  IntegerResult result(p, batch.shape, batch.columns);
  if (result.y.elements() > 0 &&
      !p.offload(descriptor::IntegerMatMul{
          result.scaling, {a, permuted(p.input(weights)), result.epilogue, result.y}}))
    emit_matmul(p, batch, result.for_steps());
  p.set_output(0, result.emit_rest());
}

void emit_depthwise(Planning& p, const Geometry& geometry, const Operand& image,
                    const EpilogueOperands& epilogue) {
  const size_t channels = image.shape.back();
  const QuantizedWindows windows(p, geometry, image, {image.type, {}, p.input(zero_point)});
  const Address filters = p.packed_input(weights).address;
  // As the float kernel's bias, this leaves each sum as an integer in the low bits of a float.
  const Address origins =
      expanded(p, scalar(p, kernels::integer_origin, DataType::float32), {channels}).address;
  p.step([=](const StepContext& context) {
    windows.for_each_run(context, [&](const QuantizedWindows::Run& run) {
      void* const y = epilogue.output_at(context, run.first);
      context.kernels.depthwise(run.window, run.image, context.at(filters), context.at(origins), {},
                                run.results);
      context.kernels.quantized_epilogue(epilogue.from(context, 0, run.first), run.count / channels,
                                         channels, run.results, y);
      epilogue.activations.apply(context, static_cast<float*>(y), run.count);
    });
  });
}

// A host that sums four products of bytes at once is faster without Winograd's method.
bool gains_by_winograd(const Planning& p) {
  const kernels::ByteDot dot = p.kernels().byte_dot();
  return dot == kernels::ByteDot::none || dot == kernels::ByteDot::unsigned_pairs;
}

Operand pack_for_winograd(Planning& p, const Operand& filters) {
  if (!gains_by_winograd(p)) return pack_filters(p, filters);
  const size_t outputs = filters.shape[0];
  const size_t inputs = filters.shape[1];
  const auto bytes = static_cast<int64_t>(kernels::quantized_filter_bytes(outputs, inputs));
  Operand panels = p.scratch(filters.type, {checked_size(bytes)});
  panels.shape = filters.shape;
  const Address in = filters.address;
  const Address out = panels.address;
  p.step([=](const StepContext& context) {
    context.kernels.pack_quantized_filters(outputs, inputs, context.at<int8_t>(in),
                                           context.at<std::byte>(out));
  });
  return panels;
}

// A convolution by Winograd's method, in bands of output lines.
struct WinogradBands {
  // The sizes of a band. The last of an image may have fewer lines.
  kernels::QuantizedBand whole;
  size_t batch, height;
  // Of the padded input: the lines of an image, and the bytes of a line.
  size_t input_height, line_bytes;
  size_t scratch_bytes;  // For each thread.
  QuantizationParameters quantization;
  EpilogueOperands epilogue;
  Address image, filters, scratch;

  void operator()(const StepContext& context) const {
    const size_t bands = (height + whole.height - 1) / whole.height;
    const uint64_t cost = cost_of({whole.height * whole.width, whole.outputs, 4 * whole.inputs});
    context.split(batch * bands, cost, [&](size_t first, size_t last, size_t thread) {
      const kernels::Quantization input = quantization.read(context);
      kernels::QuantizedBand band = whole;
      band.zero_point = input.zero_point;
      band.is_signed = input.is_signed;
      for (size_t i = first; i < last; ++i) {
        const size_t top = i % bands * whole.height;
        const size_t at = (i / bands * height + top) * band.width * band.outputs;
        band.height = std::min(whole.height, height - top);
        void* const y = epilogue.output_at(context, at);
        context.kernels.quantized_winograd(
            band, context.at<uint8_t>(image) + (i / bands * input_height + top) * line_bytes,
            context.at<std::byte>(filters), epilogue.from(context, 0, at),
            context.at<std::byte>(scratch) + thread * scratch_bytes, y);
        epilogue.activations.apply(context, static_cast<float*>(y),
                                   band.height * band.width * band.outputs);
      }
    });
  }
};

void emit_winograd(Planning& p, const Geometry& given, const Operand& x,
                   const EpilogueOperands& epilogue) {
  Geometry geometry = given;
  // A tile has 2 x 2 outputs, so an odd size needs more padding.
  for (size_t i = 1; i < 3; ++i) geometry.axes[i].pad_end += geometry.axes[i].output % 2;
  const Operand image = with_padding(p, geometry, x, p.input(zero_point));
  const size_t height = geometry.axes[1].output;
  const size_t width = geometry.axes[2].output;
  // A band has enough pixels to pay for reading the weights, unless a thread would then be idle.
  constexpr size_t band_pixels = 200;
  const size_t lines = std::min(band_pixels / width + 1, (height - 1) / p.threads() + 1);
  const kernels::QuantizedBand whole{(lines + 1) / 2 * 2, width, x.shape.back(),
                                     p.input(weights).shape[0]};
  const size_t bytes = checked_size(static_cast<int64_t>(kernels::quantized_band_bytes(whole)));
  const Address filters = p.packed_input(weights).address;
  const Address scratch = p.scratch(DataType::uint8, {p.threads(), bytes}).address;
  p.step(WinogradBands{.whole = whole,
                       .batch = x.shape[0],
                       .height = height,
                       .input_height = image.shape[1],
                       .line_bytes = image.shape.elements(2, 4),
                       .scratch_bytes = bytes,
                       .quantization = {x.type, {}, p.input(zero_point)},
                       .epilogue = epilogue,
                       .image = image.address,
                       .filters = filters,
                       .scratch = scratch});
}

// A convolution as matrix products, which read their rows from the padded image.
void emit_window_products(Planning& p, const Geometry& geometry, const Operand& x,
                          const EpilogueOperands& epilogue) {
  const Operand image = with_padding(p, geometry, x, p.input(zero_point));
  const WindowProducts windows(p, geometry, image.shape, p.input(weights).shape);
  const QuantizedProducts products(p, windows.gemm, windows.count, image, epilogue);
  p.step([windows, products](const StepContext& context) {
    products.run(context, [&](size_t i) {
      const size_t group = windows.group(i);
      return QuantizedProducts::Location{.a = windows.a_offset(i),
                                         .matrix = group,
                                         .column = group * windows.gemm.columns,
                                         .c = windows.c_offset(i)};
    });
  });
}

void plan_convolution(Planning& p) {
  const Shape& filters = p.input(weights).shape;
  const Operand x = channels_last_input(p);
  const Geometry geometry = with_narrow_padding(convolution_geometry(p, x.shape, filters));
  const Shape shape = geometry.output_shape(x.shape[0], filters[0]);
  IntegerResult result(p, shape, filters[0]);
  if (result.y.elements() > 0 &&
      !p.offload(descriptor::IntegerConvolution{result.scaling,
                                                {geometry.axes, group_count(p, filters), x,
                                                 p.input(weights), result.epilogue, result.y}})) {
    const bool is_winograd = p.node().op->pack == pack_for_winograd && gains_by_winograd(p);
    const auto emit = p.input(weights).type == DataType::float32 ? emit_depthwise
                      : is_winograd                              ? emit_winograd
                                                                 : emit_window_products;
    emit(p, geometry, x, result.for_steps());
  }
  set_channels_last_output(p, result.emit_rest());
}

constexpr Signature product_inputs =
    "x:T weights:any bias:float32? residual:float32? zero_point:T? weight_zero_points:any? "
    "scales:float32? offsets:int32?";

constexpr const char* window_attributes =
    "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints high:float "
    "low:float zero_point:int";

constexpr Operator operators[] = {
    {.name = "fourlane.IntegerMatMul",
     .engine = Engine::lite,
     .inputs = product_inputs,
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = "high:float low:float zero_point:int",
     .plan = plan_matmul,
     .primitive = Primitive::integer_matmul,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::integer_product,
     .pack = pack_matrices,
     .packed_inputs = {weights}},
    {.name = "fourlane.IntegerConv",
     .engine = Engine::lite,
     .inputs = product_inputs,
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = window_attributes,
     .plan = plan_convolution,
     .primitive = Primitive::integer_convolution,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::integer_product | Trait::direct_convolution,
     .layout = Layout::spatial,
     .pack = pack_filters,
     .packed_inputs = {weights}},
    {.name = "fourlane.IntegerWinograd",
     .engine = Engine::lite,
     .inputs = product_inputs,
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = window_attributes,
     .plan = plan_convolution,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::integer_product,
     .layout = Layout::spatial,
     .pack = pack_for_winograd,
     .packed_inputs = {weights}},
};

}  // namespace

FOURLANE_FAMILY(fused_product_operators, operators)

}  // namespace fourlane
