#include "tests/support/plain_primitives.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

namespace fourlane::test {
namespace {

using namespace descriptor;
using kernels::Binary;
using kernels::Reduction;
using kernels::Unary;
using kernels::WindowAxis;

constexpr double infinity = std::numeric_limits<double>::infinity();

// Unlike std::max and std::min, these pass a NaN on.
double larger(double a, double b) { return b > a || std::isnan(b) ? b : a; }
double smaller(double a, double b) { return b < a || std::isnan(b) ? b : a; }

double apply(const UnaryCall& call, double x) {
  const double alpha = call.alpha;
  const double beta = call.beta;
  const auto logistic = [](double t) { return 1 / (1 + std::exp(-t)); };
  const auto to_unit = [](double t) { return smaller(larger(t, 0), 1); };
  const double cubic = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * std::pow(x, 3));
  switch (call.function) {
    case Unary::square: return x * x;
    case Unary::reciprocal: return 1 / x;
    case Unary::sqrt: return std::sqrt(x);
    case Unary::negate: return -x;
    case Unary::abs: return std::abs(x);
    case Unary::round: return std::rint(x);
    case Unary::ceil: return std::ceil(x);
    case Unary::floor: return std::floor(x);
    case Unary::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case Unary::log: return std::log(x);
    case Unary::exp: return std::exp(x);
    case Unary::erf: return std::erf(x);
    case Unary::tanh: return std::tanh(x);
    case Unary::clamp: return smaller(larger(x, alpha), beta);
    case Unary::leaky_relu: return x < 0 ? alpha * x : x;
    case Unary::selu: return x > 0 ? beta * x : beta * alpha * std::expm1(x);
    case Unary::softplus: return x > 40 ? x : std::log1p(std::exp(x));
    case Unary::sigmoid: return logistic(x);
    case Unary::swish: return x * logistic(alpha * x);
    case Unary::hard_sigmoid: return to_unit(alpha * x + beta);
    case Unary::hard_swish: return x * to_unit((x + 3) / 6);
    case Unary::gelu: return x * 0.5 * std::erfc(-x / std::numbers::sqrt2);
    case Unary::sine: return std::sin(x);
    case Unary::cosine: return std::cos(x);
    case Unary::gelu_tanh: break;
  }
  return x * logistic(2 * cubic);
}

double apply(Binary function, double a, double b) {
  switch (function) {
    case Binary::add: return a + b;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::divide: return a / b;
    case Binary::max: return larger(a, b);
    case Binary::min: return smaller(a, b);
    case Binary::prelu: break;
  }
  return a < 0 ? a * b : a;
}

double apply(const Pointwise& d, double a, double b, double c) {
  using enum Pointwise::Function;
  const auto truth = [](bool holds) { return holds ? 1.0 : 0.0; };
  switch (d.function) {
    case equal: return truth(a == b);
    case unequal: return truth(a != b);
    case less: return truth(a < b);
    case less_or_equal: return truth(a <= b);
    case where: return a != 0 ? b : c;
    case quantize: return saturated(std::rint(static_cast<float>(a / b)) + c, d.y.type);
    case dequantize: return (a - c) * b;
    case cast: break;
  }
  if (d.y.type == DataType::boolean) return truth(a != 0);
  return is_floating(d.a.type) ? saturated(a, d.y.type) : a;
}

// Replaces scores by their softmax, or by its logarithm.
void normalize(Doubles& scores, bool logarithm) {
  const double peak = std::accumulate(scores.begin(), scores.end(), -infinity, larger);
  double total = 0;
  for (const double score : scores) total += std::exp(score - peak);
  for (double& score : scores)
    score = logarithm ? score - peak - std::log(total) : std::exp(score - peak) / total;
}

// The input position of a tap, which is outside the input if it is negative or past the end.
int64_t position_of(const WindowAxis& axis, size_t output, size_t tap) {
  return static_cast<int64_t>(uint64_t{output} * axis.stride + uint64_t{tap} * axis.dilation) -
         static_cast<int64_t>(axis.pad_begin);
}

bool is_inside(int64_t position, size_t size) {
  return position >= 0 && position < static_cast<int64_t>(size);
}

// All operands are read before any result is stored, so a result may lie in an operand's memory.
class Plain : PlainOperands {
 public:
  explicit Plain(const Places& places) : PlainOperands(places) {}

  void operator()(const Copy& d) const {
    const auto width = static_cast<ptrdiff_t>(size_of(d.to.tensor.type));
    const auto place = [&](const View& view, size_t i) {
      return at<std::byte>(view.tensor) +
             offset_in(view.shape, view.strides, view.shape, i) * width;
    };
    for (size_t i = 0; i < d.to.shape.elements(); ++i)
      std::memcpy(place(d.to, i), place(d.from, i), width);
  }

  void operator()(const Elementwise& d) const {
    Doubles y = broadcast(d.x, d.y.shape);
    apply_stages(d.stages, d.y, y);
    store(y, d.y);
  }

  void operator()(const Reduce& d) const {
    const Doubles x = load(d.x);
    const auto [outer, length, inner] = d.axis;
    const auto [function, start] =
        d.reduction == Reduction::max       ? std::pair(Binary::max, -infinity)
        : d.reduction == Reduction::min     ? std::pair(Binary::min, infinity)
        : d.reduction == Reduction::product ? std::pair(Binary::multiply, 1.0)
                                            : std::pair(Binary::add, 0.0);
    Doubles y(outer * inner, start);
    for (size_t i = 0; i < x.size(); ++i) {
      double& total = y[i / inner / length * inner + i % inner];
      total = apply(function, total, x[i]);
    }
    for (double& total : y)
      total /= d.reduction == Reduction::mean ? static_cast<double>(length) : 1;
    store(y, d.y);
  }

  void operator()(const IntegerMatMul& d) const { (*this)(d.product, d.scaling); }
  void operator()(const IntegerConvolution& d) const { (*this)(d.product, d.scaling); }

  void operator()(const MatMul& d, const IntegerScaling& scaling = {}) const {
    const Doubles a = centred(load(d.a), scaling);
    const Doubles b = centred(load(d.b), scaling, 1);
    const size_t depth = d.a.shape.back();
    const size_t rows = d.a.shape.rank() > 1 ? d.a.shape[d.a.shape.rank() - 2] : 1;
    const size_t columns = d.b.shape.rank() > 1 ? d.b.shape.back() : 1;
    const auto batch_of = [](const Shape& x) {
      return x.part(0, std::max<size_t>(x.rank(), 2) - 2);
    };
    const Shape a_batch = batch_of(d.a.shape);
    const Shape b_batch = batch_of(d.b.shape);
    const Shape batch = d.y.shape.part(0, std::max(a_batch.rank(), b_batch.rank()));
    Doubles y(d.y.elements());
    for (size_t line = 0; line < y.size() / columns; ++line) {
      const size_t in_a = (index_in(a_batch, batch, line / rows) * rows + line % rows) * depth;
      const size_t in_b = index_in(b_batch, batch, line / rows) * depth * columns;
      for (size_t k = 0; k < depth; ++k) {
        for (size_t i = 0; i < columns; ++i)
          y[line * columns + i] += a[in_a + k] * b[in_b + k * columns + i];
      }
    }
    finish(y, d.epilogue, d.y, scaling);
  }

  void operator()(const Convolution& d, const IntegerScaling& scaling = {}) const {
    if (d.is_transposed) return spread(d);
    const Doubles x = centred(load(d.x), scaling);
    const Doubles weights =
        centred(load(d.weights), scaling, d.weights.shape.elements(1, d.weights.rank()));
    const size_t outputs = d.weights.shape[0];
    const size_t depth = d.weights.shape[1];
    const size_t taps = d.weights.shape.elements(2, d.weights.rank());
    Doubles y(d.y.elements());
    Doubles window(d.groups * depth * taps);
    for (size_t pixel = 0; pixel < y.size() / outputs; ++pixel) {
      for (size_t tap = 0; tap < taps; ++tap) {
        const int64_t source = source_pixel(d.axes, pixel, tap);
        for (size_t channel = 0; channel < d.groups * depth; ++channel)
          window[channel * taps + tap] = source < 0 ? 0 : x[source * d.groups * depth + channel];
      }
      const auto size = static_cast<ptrdiff_t>(depth * taps);
      for (size_t i = 0; i < outputs; ++i) {
        const auto filter = weights.begin() + static_cast<ptrdiff_t>(i) * size;
        const auto group = static_cast<ptrdiff_t>(i / (outputs / d.groups));
        y[pixel * outputs + i] =
            std::inner_product(filter, filter + size, window.begin() + group * size, 0.0);
      }
    }
    finish(y, d.epilogue, d.y, scaling);
  }

  void operator()(const Pooling& d) const {
    const Doubles x = load(d.x);
    const size_t channels = d.y.shape.back();
    const bool takes_max = d.kind == kernels::Pooling::max;
    // With the padding as part of the image, a tap is inside if it counts towards the average.
    WindowAxes counted{WindowAxis(), d.height, d.width};
    for (WindowAxis& axis : counted) {
      if (d.kind != kernels::Pooling::average_with_padding) break;
      axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
    }
    Doubles y(d.y.elements(), takes_max ? -infinity : 0);
    for (size_t i = 0; i < y.size(); ++i) {
      double count = 0;
      for (size_t tap = 0; tap < d.height.kernel * d.width.kernel; ++tap) {
        count += source_pixel(counted, i / channels, tap) >= 0 ? 1 : 0;
        const int64_t source = source_pixel({WindowAxis(), d.height, d.width}, i / channels, tap);
        if (source < 0) continue;
        y[i] =
            apply(takes_max ? Binary::max : Binary::add, y[i], x[source * channels + i % channels]);
      }
      if (!takes_max) y[i] /= count;
    }
    store(y, d.y);
  }

  void operator()(const Softmax& d) const { store(softmax(d, 1), d.y); }

  void operator()(const QuantizedSoftmax& d) const {
    Doubles y = softmax(d.softmax, d.x_scale);
    for (double& value : y)
      value = saturated(std::rint(value / d.y_scale) + d.y_zero_point, d.softmax.y.type);
    store(y, d.softmax.y);
  }

  Doubles softmax(const Softmax& d, double scale) const {
    Doubles y = load(d.x);
    const auto [outer, length, inner] = d.axis;
    Doubles line(length);
    for (size_t i = 0; i < outer * inner; ++i) {
      const size_t first = i / inner * length * inner + i % inner;
      for (size_t k = 0; k < length; ++k) line[k] = scale * y[first + k * inner];
      normalize(line, d.logarithm);
      for (size_t k = 0; k < length; ++k) y[first + k * inner] = line[k];
    }
    return y;
  }

  void operator()(const Normalization& d) const {
    Doubles y = load(d.x);
    const Doubles scale = d.scale ? load(d.scale) : Doubles(d.length, 1);
    const Doubles bias = d.bias ? load(d.bias) : Doubles(d.length, 0);
    const auto length = static_cast<double>(d.length);
    Doubles means(d.rows);
    Doubles inverse_deviations(d.rows);
    for (size_t i = 0; i < d.rows; ++i) {
      const std::span row = std::span(y).subspan(i * d.length, d.length);
      if (d.is_centered) means[i] = std::accumulate(row.begin(), row.end(), 0.0) / length;
      for (double& value : row) value -= means[i];
      const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / length;
      inverse_deviations[i] = 1 / std::sqrt(variance + d.epsilon);
      for (size_t k = 0; k < d.length; ++k)
        row[k] = row[k] * inverse_deviations[i] * scale[k] + bias[k];
    }
    store(y, d.y);
    store(means, d.means);
    store(inverse_deviations, d.inverse_deviations);
  }

  void operator()(const Attention& d) const {
    const Doubles queries = load(d.queries);
    const Doubles keys = load(d.keys);
    const Doubles values = load(d.values);
    const Doubles sinks = load(d.sinks);
    const size_t count = d.keys.length();
    const size_t depth = d.keys.depth();
    const Shape shape{d.queries.batch(), d.queries.count(), d.queries.length(), count};
    const Doubles bias = d.bias ? broadcast(d.bias, shape) : Doubles(shape.elements());
    const double scale = d.scale != 0 ? d.scale : 1 / std::sqrt(static_cast<double>(depth));
    Doubles y(d.y.shape.elements());
    Doubles shown;
    for (size_t row = 0; row < shape.elements(0, 3); ++row) {
      const size_t head = row / shape[2];
      const size_t first_key = head / (shape[1] / d.keys.count()) * count;
      const size_t unpadded = d.key_counts ? at<int64_t>(d.key_counts)[head / shape[1]] : count;
      Doubles scores(count);
      const auto show = [&](Attention::Scores stage) {
        for (size_t k = 0; k < count && stage == d.scores_stage; ++k) shown.push_back(scores[k]);
      };
      for (size_t i = 0; i < count * depth; ++i)
        scores[i / depth] += scale * queries[row * depth + i % depth] * keys[first_key * depth + i];
      show(Attention::Scores::product);
      for (double& score : scores) score = d.cap > 0 ? d.cap * std::tanh(score / d.cap) : score;
      show(Attention::Scores::capped);
      for (size_t k = 0; k < count; ++k)
        scores[k] =
            sees(d, row % shape[2], k, unpadded) ? scores[k] + bias[row * count + k] : -infinity;
      show(Attention::Scores::masked);
      const bool is_empty = std::ranges::all_of(scores, [](double s) { return s == -infinity; });
      if (d.sinks) scores.push_back(sinks[head % shape[1]]);
      normalize(scores, false);
      for (double& weight : scores) {
        if (d.empty_rows == Attention::EmptyRows::zero && is_empty) weight = 0;
        if (d.empty_rows == Attention::EmptyRows::zero_for_nan && std::isnan(weight)) weight = 0;
      }
      show(Attention::Scores::weights);
      const size_t width = d.values.depth();
      for (size_t i = 0; i < unpadded * width; ++i)
        y[row * width + i % width] += scores[i / width] * values[first_key * width + i];
    }
    store(y, d.y);
    store(shown, d.scores);
  }

  void operator()(const Gather& d) const {
    const size_t count = d.positions.elements();
    const size_t bytes = d.axis.inner * size_of(d.x.type);
    for (size_t i = 0; i < d.axis.outer * count; ++i) {
      const size_t row = i / count * d.axis.length + at<uint32_t>(d.positions)[i % count];
      std::memcpy(at<std::byte>(d.y) + i * bytes, at<std::byte>(d.x) + row * bytes, bytes);
    }
  }

  void operator()(const Resize& d) const {
    const Doubles x = load(d.x);
    const size_t inner = d.axis.inner;
    Doubles y(d.y.elements());
    for (size_t i = 0; i < y.size(); ++i) {
      const size_t position = i / inner % d.output_length;
      const size_t first_row = i / inner / d.output_length * d.axis.length;
      for (size_t k = 0; k < d.taps.counts[position]; ++k) {
        const size_t tap = position * d.taps.most + k;
        y[i] += d.taps.weights[tap] * x[(first_row + d.taps.rows[tap]) * inner + i % inner];
      }
    }
    store(y, d.y);
  }

  void operator()(const BlockMatMul& d) const {
    const Doubles a = load(d.a);
    const size_t blocks = (d.depth + d.block_size - 1) / d.block_size;
    // Each column starts at a whole byte.
    const auto unpacked = [&](const Operand& packed, size_t column, size_t i) {
      const uint8_t* const row = at<uint8_t>(packed) + packed.elements() / d.columns * column;
      return d.bits == 8 ? row[i] : row[i / 2] >> (i % 2 * 4) & 15;
    };
    Doubles y(d.y.elements());
    for (size_t column = 0; column < d.columns; ++column) {
      for (size_t k = 0; k < d.depth; ++k) {
        const size_t block = k / d.block_size;
        double zero_point = 1 << (d.bits - 1);
        if (d.zero_points.type == DataType::uint8)
          zero_point = unpacked(d.zero_points, column, block);
        if (d.zero_points.type == DataType::float32)
          zero_point = at<float>(d.zero_points)[column * blocks + block];
        const double weight = (unpacked(d.weights, column, k) - zero_point) *
                              at<float>(d.scales)[column * blocks + block];
        for (size_t row = 0; row < y.size() / d.columns; ++row)
          y[row * d.columns + column] += a[row * d.depth + k] * weight;
      }
    }
    finish(y, d.epilogue, d.y);
  }

  void operator()(const Pointwise& d) const {
    Doubles y = broadcast(d.a, d.y.shape);
    const Doubles b = broadcast(d.b, d.y.shape);
    const Doubles c = broadcast(d.c, d.y.shape);
    for (size_t i = 0; i < y.size(); ++i) y[i] = apply(d, y[i], b[i], c[i]);
    store(y, d.y);
  }

  void operator()(const DynamicQuantization& d) const {
    Doubles y = load(d.x);
    const auto low = static_cast<float>(std::accumulate(y.begin(), y.end(), 0.0, smaller));
    const auto high = static_cast<float>(std::accumulate(y.begin(), y.end(), 0.0, larger));
    const float scale = low == high ? 1 : (high - low) / 255;
    const double zero_point = saturated(std::rint(-low / scale), DataType::uint8);
    for (double& value : y)
      value = saturated(std::rint(static_cast<float>(value) / scale) + zero_point, DataType::uint8);
    store(y, d.y);
    store({scale}, d.scale);
    store({zero_point}, d.zero_point);
  }

  void operator()(const Rotary& d) const {
    Doubles y = load(d.x);
    const Doubles cos = load(d.cos);
    const Doubles sin = load(d.sin);
    const Doubles positions = load(d.positions);
    const size_t length = d.x.length();
    for (size_t row = 0; row < d.x.shape.elements(0, 3); ++row) {
      const size_t token = (d.is_batched ? row / length / d.x.count() * length : 0) + row % length;
      const size_t position = d.positions ? static_cast<size_t>(positions[token]) : token;
      for (size_t pair = 0; pair < d.pairs; ++pair) {
        const size_t first = row * d.x.depth() + (d.is_interleaved ? 2 * pair : pair);
        const size_t second = first + (d.is_interleaved ? 1 : d.pairs);
        const size_t angle = position * d.cos.shape.back() + pair;
        const std::complex turned =
            std::complex(y[first], y[second]) * std::complex(cos[angle], sin[angle]);
        y[first] = turned.real();
        y[second] = turned.imag();
      }
    }
    store(y, d.y);
  }

  void operator()(const Loss& d) const {
    const Doubles logs = load(d.log_probabilities);
    const Doubles classes = load(d.classes);
    const Doubles weights = d.weights ? load(d.weights) : Doubles(d.axis.length, 1);
    const size_t inner = d.axis.inner;
    Doubles terms(classes.size());
    double total_weight = 0;
    for (size_t i = 0; i < terms.size(); ++i) {
      if (classes[i] < 0) continue;
      const auto chosen = static_cast<size_t>(classes[i]);
      terms[i] =
          0 - weights[chosen] * logs[(i / inner * d.axis.length + chosen) * inner + i % inner];
      total_weight += weights[chosen];
    }
    if (d.reduction == Loss::Reduction::none) return store(terms, d.y);
    const double total = std::accumulate(terms.begin(), terms.end(), 0.0);
    store({d.reduction == Loss::Reduction::mean ? total / total_weight : total}, d.y);
  }

 private:
  // A transposed convolution: each input pixel adds to the window that the reverse one would read.
  void spread(const Convolution& d) const {
    const Doubles x = load(d.x);
    const Doubles weights = load(d.weights);
    const size_t inputs = d.weights.shape[0];
    const size_t columns = d.weights.shape[1];
    const size_t taps = d.weights.shape.elements(2, d.weights.rank());
    WindowAxes reverse = d.axes;
    for (WindowAxis& axis : reverse) std::swap(axis.input, axis.output);
    Doubles y(d.y.elements());
    for (size_t i = 0; i < x.size(); ++i) {
      const size_t first_output = i % inputs / (inputs / d.groups) * columns;
      for (size_t tap = 0; tap < taps; ++tap) {
        const int64_t pixel = source_pixel(reverse, i / inputs, tap);
        for (size_t k = 0; k < columns && pixel >= 0; ++k) {
          y[pixel * d.groups * columns + first_output + k] +=
              x[i] * weights[(i % inputs * columns + k) * taps + tap];
        }
      }
    }
    finish(y, d.epilogue, d.y);
  }

  // The number of the pixel under a tap of an output pixel's window, or -1 in the padding.
  static int64_t source_pixel(const WindowAxes& axes, size_t pixel, size_t tap) {
    int64_t source = 0;
    int64_t stride = 1;
    for (size_t i = axes.size(); i-- > 0;) {
      const WindowAxis& axis = axes[i];
      const int64_t position = position_of(axis, pixel % axis.output, tap % axis.kernel);
      if (!is_inside(position, axis.input)) return -1;
      source += position * stride;
      stride *= static_cast<int64_t>(axis.input);
      pixel /= axis.output;
      tap /= axis.kernel;
    }
    return source + static_cast<int64_t>(pixel) * stride;
  }

  static bool sees(const Attention& d, size_t query, size_t key, size_t unpadded) {
    if (key >= unpadded || !d.is_causal) return key < unpadded;
    const auto wide = [](size_t n) { return static_cast<int64_t>(n); };
    const int64_t past =
        d.follows_key_counts ? wide(unpadded) - wide(d.queries.length()) : wide(d.past);
    const int64_t behind = wide(query) + past - wide(key);
    return behind >= 0 && static_cast<uint64_t>(behind) < d.window;
  }

  void apply_stages(std::span<const Stage> stages, const Operand& result, Doubles& y) const {
    for (const Stage& stage : stages) {
      const Doubles other = stage.other ? broadcast(stage.other, result.shape) : Doubles();
      for (size_t i = 0; i < y.size(); ++i) {
        y[i] = !stage.other           ? apply(stage.unary, y[i])
               : stage.other_is_first ? apply(stage.binary, other[i], y[i])
                                      : apply(stage.binary, y[i], other[i]);
        if (result.type == DataType::float32) y[i] = static_cast<float>(y[i]);
      }
    }
  }

  // The weights less their zero points. Weight i belongs to column i / run % columns.
  Doubles centred(Doubles weights, const IntegerScaling& scaling, size_t run) const {
    const Doubles zeros = load(scaling.weight_zero_points);
    for (size_t i = 0; i < weights.size() && !zeros.empty(); ++i)
      weights[i] -= zeros[i / run % zeros.size()];
    return weights;
  }

  Doubles centred(Doubles x, const IntegerScaling& scaling) const {
    const double zero_point = broadcast(scaling.zero_point, {})[0];
    for (double& value : x) value -= zero_point;
    return x;
  }

  void finish(Doubles& product, const Epilogue& epilogue, const Operand& y,
              const IntegerScaling& scaling = {}) const {
    const Doubles offsets = load(scaling.offsets);
    const Doubles scales = load(scaling.scales);
    const Doubles bias = load(epilogue.bias);
    const Doubles residual = load(epilogue.residual);
    for (size_t i = 0; i < product.size(); ++i) {
      if (scaling.offsets) product[i] += offsets[i % offsets.size()];
      if (scaling.scales) product[i] = static_cast<float>(product[i] * scales[i % scales.size()]);
      if (epilogue.bias) product[i] += bias[i % bias.size()];
      if (epilogue.residual) product[i] += residual[i];
      product[i] = smaller(larger(product[i], epilogue.clamp.low), epilogue.clamp.high);
      if (size_of(y.type) == 1)
        product[i] = saturated(std::rint(product[i]) + scaling.y_zero_point, y.type);
    }
    apply_stages(epilogue.activations, y, product);
    store(product, y);
  }
};

}  // namespace

void run_plainly(const Descriptor& descriptor, const Places& places) {
  std::visit(Plain(places), descriptor);
}

}  // namespace fourlane::test
