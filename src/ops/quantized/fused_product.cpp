// Matrix products and convolutions of 8-bit codes, with all that follows their sums in one step.
// The type of the output chooses between int32 sums, float32 with an epilogue, or codes, for which
// "low" and "high" count steps from "zero_point".
#include <algorithm>

#include "ops/common/wide.h"
#include "ops/conv/conv.h"
#include "ops/conv/quantized_window.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

using kernels::QuantizedEpilogue;

// The last three have one value, or one for each column. Float weights are those of a depthwise
// convolution, whose zero points have been taken out.
enum Input : uint8_t {
  data,
  weights,
  bias,
  residual,
  zero_point,
  weight_zero_points,
  scales,
  offsets
};

Operand packed_codes(Planning& p, const Operand& codes, const kernels::Packing& shape,
                     size_t matrices) {
  kernels::QuantizedPacking packing{shape, matrices, shape.depth * shape.columns * shape.taps,
                                    codes.type == DataType::int8, p.kernels().byte_dot()};
  const uint64_t bytes = p.kernels().measure_quantized(
      packing, codes.is_known() ? reinterpret_cast<const uint8_t*>(codes.known_data()) : nullptr);
  Operand panels = p.scratch(codes.type, {checked_size(static_cast<int64_t>(bytes))});
  panels.shape = codes.shape;
  p.step([packing, in = codes.address, out = panels.address](const StepContext& context) {
    context.kernels.pack_quantized(packing, context.at<uint8_t>(in), context.at<std::byte>(out));
  });
  // Weights without a depth are empty, but still have a header.
  p.keep_steps();
  return panels;
}

Operand pack_matrices(Planning& p, const Operand& b) {
  return packed_codes(p, b, matrix_packing(b.shape),
                      b.shape.elements(0, std::max<size_t>(b.rank(), 2) - 2));
}

Operand pack_filters(Planning& p, const Operand& filters) {
  const size_t groups = group_count(p, filters.shape);
  if (filters.type == DataType::float32) return packed_depthwise(p, filters);
  return packed_codes(p, filters, filter_packing(filters.shape, groups), groups);
}

Operand for_each_column(Planning& p, const Operand& given, const char* name, size_t columns) {
  if (!given || given.elements() == columns) return given;
  if (given.elements() != 1) {
    fail(ErrorCode::bad_shape, "{} must have 1 or {} elements, but has {}", name, columns,
         given.elements());
  }
  return expanded(p, given.view({}), {columns});
}

// As kernels::QuantizedGemm takes them.
Address signed_weight_zero_points(Planning& p, size_t columns) {
  const bool is_signed = p.input(weights).type == DataType::int8;
  const Operand given =
      p.input(weight_zero_points) ? p.input(weight_zero_points) : zero(p.input(weights).type);
  const auto is_middle = [&](std::byte code) { return code == std::byte(is_signed ? 0 : 128); };
  const bool fits = given.elements() == 1 || given.elements() == columns;
  if (fits && given.is_known() &&
      std::all_of(given.known_data(), given.known_data() + given.elements(), is_middle))
    return {};
  const Operand wide = converted(p, given, DataType::int32);
  if (!is_signed) emit_binary(p, kernels::Binary::subtract, wide, scalar(p, 128, wide.type), wide);
  return for_each_column(p, wide, "the weights' zero point", columns).address;
}

// What a step needs to finish its sums.
struct EpilogueOperands {
  QuantizedEpilogue finish;
  Address offsets, scales, bias, residual, out;
  Activations activations;

  // For the results from element `at` on, which lies in `column`.
  QuantizedEpilogue from(const StepContext& context, size_t column, size_t at) const {
    QuantizedEpilogue part = finish;
    if (const auto* const list = context.at<const int32_t>(offsets)) part.offsets = list + column;
    part.scales = context.optional(scales, column);
    part.bias = context.optional(bias, column);
    part.residual = context.optional(residual, at);
    return part;
  }
  void* place(const StepContext& context, size_t at) const {
    return context.at<std::byte>(out) +
           at * (finish.kind == QuantizedEpilogue::Kind::codes ? 1 : 4);
  }
};

// Calls emit(ending), and returns the result.
template <class Emit>
Operand with_epilogue(Planning& p, const Shape& shape, size_t columns, const Emit& emit) {
  const DataType type = p.output_type();
  check_scalar(p, zero_point, "the input's zero point");
  EpilogueOperands ending{
      .offsets = for_each_column(p, p.input(offsets), "the bias", columns).address,
      .scales = for_each_column(p, p.input(scales), "the scale", columns).address};
  const auto emit_into = [&](const Operand& y) {
    ending.out = y.address;
    if (y.elements() > 0) emit(ending);
  };
  if (type == DataType::float32) {
    Epilogue epilogue(p, shape, columns);
    ending.finish = {.kind = QuantizedEpilogue::Kind::reals, .clamp = epilogue.clamp};
    ending.bias = epilogue.bias;
    ending.residual = epilogue.residual;
    ending.activations = epilogue.activations;
    emit_into(epilogue.product);
    return epilogue.finish();
  }
  if (type != DataType::int32) {
    const Attributes& attributes = p.attributes();
    const kernels::Clamp none;
    ending.finish = {
        .kind = QuantizedEpilogue::Kind::codes,
        .clamp = {attributes.real("low", none.low), attributes.real("high", none.high)},
        .zero_point = static_cast<int32_t>(attributes.integer("zero_point")),
        .is_signed = type == DataType::int8};
    check_input_shape(p, bias, "the bias", {columns});
    ending.bias = p.input(bias).address;
  }
  const Operand y = p.scratch(type, shape);
  emit_into(y);
  return y;
}

// Runs products of one shape, in pieces whose rows fit the scratch of one thread.
class QuantizedProducts {
 public:
  // Where one product lies.
  struct Place {
    size_t a, matrix, column, c;
  };

  QuantizedProducts(Planning& p, const kernels::Gemm& gemm, size_t count, const Operand& a,
                    const EpilogueOperands& ending)
      : gemm_(gemm),
        count_(count),
        quantization_(a.type, {}, p.input(zero_point)),
        a_(a.address),
        packed_(p.packed_input(weights).address),
        zero_points_(signed_weight_zero_points(p, gemm.c_stride)),
        ending_(ending) {
    constexpr size_t staged_bytes = 512 * 1024;
    const size_t row_bytes =
        checked_size(static_cast<int64_t>(kernels::quantized_row_bytes(gemm.depth * gemm.taps)));
    const size_t parts = p.threads() == 1 ? 1 : (2 * p.threads() + count - 1) / count;
    // Each thread reads all of the smaller factor, and its own share of the larger.
    const bool cuts_rows = gemm.rows >= gemm.columns;
    const size_t most_rows = std::clamp<size_t>(staged_bytes / row_bytes, 32, 256);
    rows_ = share(gemm.rows,
                  std::max((gemm.rows + most_rows - 1) / most_rows, cuts_rows ? parts : 1), 4);
    columns_ = share(gemm.columns, cuts_rows ? 1 : parts, p.kernels().panel_width);
    const Operand scratch = p.scratch(DataType::uint8, {p.threads(), rows_, row_bytes});
    scratch_ = scratch.address;
    scratch_bytes_ = rows_ * row_bytes;
  }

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
  static size_t share(size_t size, size_t parts, size_t unit) {
    return ((size + parts - 1) / parts + unit - 1) / unit * unit;
  }

  void run_piece(const StepContext& context, const Place& place, size_t row, size_t column,
                 size_t thread) const {
    const size_t width = context.kernels.panel_width;
    const kernels::Quantization quantization = quantization_.read(context);
    kernels::QuantizedGemm piece{
        gemm_, place.matrix * ((gemm_.columns + width - 1) / width) + column / width,
        quantization.zero_point, quantization.is_signed, context.at<int32_t>(zero_points_)};
    if (piece.weight_zero_points != nullptr) piece.weight_zero_points += place.column + column;
    kernels::Gemm& shape = piece.shape;
    shape.first_row = row;
    shape.rows = std::min(rows_, gemm_.rows - row);
    shape.columns = std::min(columns_, gemm_.columns - column);
    const size_t at = place.c + row * shape.c_stride + column;
    context.kernels.quantized_gemm(
        piece, context.at<uint8_t>(a_) + place.a, context.at<std::byte>(packed_),
        ending_.from(context, place.column + column, at),
        context.at<std::byte>(scratch_) + thread * scratch_bytes_, ending_.place(context, at));
    ending_.activations.apply(context, static_cast<float*>(ending_.place(context, at)), shape.rows,
                              shape.columns, shape.c_stride);
  }

  kernels::Gemm gemm_;
  size_t count_;
  QuantizationParameters quantization_;
  Address a_, packed_, zero_points_, scratch_;
  EpilogueOperands ending_;
  size_t rows_, columns_, scratch_bytes_;
};

void plan_matmul(Planning& p) {
  const Batch batch(permuted(p.input(data)), p.input(weights).shape);
  p.set_output(
      0, with_epilogue(p, batch.shape, batch.columns, [&](const EpilogueOperands& ending) {
        const kernels::Gemm gemm{batch.rows, batch.columns, batch.depth, batch.row_stride,
                                 batch.columns};
        p.step([batch, products = QuantizedProducts(p, gemm, batch.batch.elements(), p.input(data),
                                                    ending)](const StepContext& context) {
          products.run(context, [&](size_t i) {
            return QuantizedProducts::Place{batch.a_offset(i), batch.b_number(i), 0,
                                            i * batch.rows * batch.columns};
          });
        });
      }));
}

void emit_depthwise(Planning& p, const Geometry& geometry, const Operand& image,
                    const EpilogueOperands& ending) {
  const size_t channels = image.shape.back();
  p.step([=, windows = QuantizedWindows(p, geometry, image, {image.type, {}, p.input(zero_point)}),
          filters = p.packed_input(weights).address,
          origins = expanded(p, scalar(p, kernels::integer_origin, DataType::float32), {channels})
                        .address](const StepContext& context) {
    windows.for_each_run(context, [&](const QuantizedWindows::Run& run) {
      void* const y = ending.place(context, run.first);
      context.kernels.depthwise(run.window, run.image, context.at(filters), context.at(origins), {},
                                run.results);
      context.kernels.quantized_epilogue(ending.from(context, 0, run.first), run.count / channels,
                                         channels, run.results, y);
      ending.activations.apply(context, static_cast<float*>(y), run.count);
    });
  });
}

// A host that sums four products of bytes at once is faster without Winograd's method.
bool gains_by_tiles(const Planning& p) {
  const kernels::ByteDot dot = p.kernels().byte_dot();
  return dot == kernels::ByteDot::none || dot == kernels::ByteDot::unsigned_pairs;
}

Operand pack_for_tiles(Planning& p, const Operand& filters) {
  if (!gains_by_tiles(p)) return pack_filters(p, filters);
  const size_t outputs = filters.shape[0];
  const size_t inputs = filters.shape[1];
  const auto bytes = static_cast<int64_t>(kernels::quantized_filter_bytes(outputs, inputs));
  Operand panels = p.scratch(filters.type, {checked_size(bytes)});
  panels.shape = filters.shape;
  p.step([=, in = filters.address, out = panels.address](const StepContext& context) {
    context.kernels.pack_quantized_filters(outputs, inputs, context.at<int8_t>(in),
                                           context.at<std::byte>(out));
  });
  return panels;
}

void emit_tiles(Planning& p, Geometry geometry, const Operand& x, const EpilogueOperands& ending) {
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
  p.step([=, batch = x.shape[0], lines_in = image.shape[1], line = image.shape.elements(2, 4),
          in = image.address, place = QuantizationParameters(x.type, {}, p.input(zero_point)),
          packed = p.packed_input(weights).address,
          scratch = p.scratch(DataType::uint8, {p.threads(), bytes}).address](
             const StepContext& context) {
    const size_t bands = (height + whole.height - 1) / whole.height;
    const uint64_t cost = cost_of({whole.height * width, whole.outputs, 4 * whole.inputs});
    context.split(batch * bands, cost, [&](size_t first, size_t last, size_t thread) {
      kernels::QuantizedBand band = whole;
      band.zero_point = place.read(context).zero_point;
      band.is_signed = place.read(context).is_signed;
      for (size_t i = first; i < last; ++i) {
        const size_t top = i % bands * whole.height;
        const size_t at = (i / bands * height + top) * width * band.outputs;
        band.height = std::min(whole.height, height - top);
        context.kernels.quantized_winograd(
            band, context.at<uint8_t>(in) + (i / bands * lines_in + top) * line,
            context.at<std::byte>(packed), ending.from(context, 0, at),
            context.at<std::byte>(scratch) + thread * bytes, ending.place(context, at));
        ending.activations.apply(context, static_cast<float*>(ending.place(context, at)),
                                 band.height * width * band.outputs);
      }
    });
  });
}

void plan_convolution(Planning& p) {
  const Shape& filters = p.input(weights).shape;
  const Operand x = channels_last_input(p);
  const Geometry geometry = convolution_geometry(p, x.shape, filters);
  const Shape shape = geometry.output_shape(x.shape[0], filters[0]);
  set_channels_last_output(
      p, with_epilogue(p, shape, filters[0], [&](const EpilogueOperands& ending) {
        if (p.input(weights).type == DataType::float32)
          return emit_depthwise(p, geometry, x, ending);
        if (p.node().op->pack == pack_for_tiles && gains_by_tiles(p))
          return emit_tiles(p, geometry, x, ending);
        const Operand image = with_padding(p, geometry, x, p.input(zero_point));
        const WindowProducts windows(p, geometry, image.shape, filters);
        p.step([windows, products = QuantizedProducts(p, windows.gemm, windows.count, image,
                                                      ending)](const StepContext& context) {
          products.run(context, [&](size_t i) {
            const size_t group = windows.group(i);
            return QuantizedProducts::Place{windows.a_offset(i), group,
                                            group * windows.gemm.columns, windows.c_offset(i)};
          });
        });
      }));
}

constexpr const char* window_attributes =
    "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints high:float "
    "low:float zero_point:int";

constexpr Operator operators[] = {
    {.name = "fourlane.IntegerMatMul",
     .inputs = "x:T weights:any bias:float32? residual:float32? zero_point:T? "
               "weight_zero_points:any? scales:float32? offsets:int32?",
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = "high:float low:float zero_point:int",
     .plan = plan_matmul,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::integer_product,
     .pack = pack_matrices,
     .packed_inputs = {weights}},
    {.name = "fourlane.IntegerConv",
     .inputs = "x:T weights:any bias:float32? residual:float32? zero_point:T? "
               "weight_zero_points:any? scales:float32? offsets:int32?",
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = window_attributes,
     .plan = plan_convolution,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::integer_product | Trait::direct_convolution,
     .layout = Layout::spatial,
     .pack = pack_filters,
     .packed_inputs = {weights}},
    {.name = "fourlane.IntegerWinograd",
     .inputs = "x:T weights:any bias:float32? residual:float32? zero_point:T? "
               "weight_zero_points:any? scales:float32? offsets:int32?",
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = window_attributes,
     .plan = plan_convolution,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::integer_product,
     .layout = Layout::spatial,
     .pack = pack_for_tiles,
     .packed_inputs = {weights}},
};

}  // namespace

std::span<const Operator> fused_product_operators() { return operators; }

}  // namespace fourlane
