#include "plan/descriptors.h"

namespace fourlane {
namespace {

using namespace descriptor;

class FieldWalk {
 public:
  explicit FieldWalk(FieldVisitor& visitor) : visitor_(visitor) {}

  void operator()(const Copy& d) {
    add(d.from);
    results(d.to);
  }
  void operator()(const Elementwise& d) {
    add(d.x, d.stages);
    results(d.y);
  }
  void operator()(const Reduce& d) {
    add(d.reduction, d.axis, d.x);
    results(d.y);
  }
  void operator()(const MatMul& d) {
    add(d.a, d.b, d.epilogue);
    results(d.y);
  }
  void operator()(const Convolution& d) {
    add(d.axes[0], d.axes[1], d.axes[2], d.groups, d.is_transposed, d.x, d.weights, d.epilogue);
    results(d.y);
  }
  void operator()(const Pooling& d) {
    add(d.kind, d.height, d.width, d.x);
    results(d.y);
  }
  void operator()(const Softmax& d) {
    add(d.axis, d.logarithm, d.x);
    results(d.y);
  }
  void operator()(const Normalization& d) {
    add(d.rows, d.length, d.epsilon, d.is_centered, d.x, d.scale, d.bias);
    results(d.y, d.means, d.inverse_deviations);
  }
  void operator()(const Attention& d) {
    add(d.scale, d.cap, d.is_causal, d.past, d.window, d.follows_key_counts, d.empty_rows,
        d.queries, d.keys, d.values, d.bias, d.key_counts, d.sinks);
    results(d.y, d.scores);
  }
  void operator()(const Gather& d) {
    add(d.axis, d.x, d.positions);
    results(d.y);
  }
  void operator()(const Resize& d) {
    add(d.axis, d.output_length);
    for (size_t i = 0; i < d.output_length; ++i) {
      add(d.taps.counts[i]);
      for (size_t tap = i * d.taps.most; tap < i * d.taps.most + d.taps.counts[i]; ++tap)
        add(d.taps.rows[tap], static_cast<float>(d.taps.weights[tap]));
    }
    add(d.x);
    results(d.y);
  }
  void operator()(const BlockMatMul& d) {
    add(d.depth, d.columns, d.bits, d.block_size, d.a, d.weights, d.scales, d.zero_points,
        d.epilogue);
    results(d.y);
  }
  void operator()(const Pointwise& d) {
    add(d.function, d.a, d.b, d.c);
    results(d.y);
  }
  void operator()(const DynamicQuantization& d) {
    add(d.x);
    results(d.y, d.scale, d.zero_point);
  }
  void operator()(const IntegerMatMul& d) {
    add(d.scaling);
    (*this)(d.product);
  }
  void operator()(const IntegerConvolution& d) {
    add(d.scaling);
    (*this)(d.product);
  }
  void operator()(const QuantizedSoftmax& d) {
    add(d.x_scale, d.y_scale, d.y_zero_point);
    (*this)(d.softmax);
  }
  void operator()(const Rotary& d) {
    add(d.is_batched, d.pairs, d.is_interleaved, d.x, d.cos, d.sin, d.positions);
    results(d.y);
  }
  void operator()(const Loss& d) {
    add(d.reduction, d.axis, d.log_probabilities, d.classes, d.weights);
    results(d.y);
  }

 private:
  [[gnu::always_inline]] void add(const auto&... fields) { (field(fields), ...); }

  [[gnu::always_inline]] void results(const auto&... operands) {
    writes_ = true;
    add(operands...);
  }

  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void field(Number value) {
    visitor_.number(static_cast<size_t>(value));
  }
  void field(float value) { visitor_.real(value); }
  void field(const Operand& operand) { visitor_.tensor(operand, nullptr, writes_); }
  void field(const View& view) { visitor_.tensor(view.tensor, &view, writes_); }
  void field(const kernels::AxisView& axis) { add(axis.outer, axis.length, axis.inner); }

  void field(const kernels::WindowAxis& axis) {
    add(axis.input, axis.output, axis.kernel, axis.stride, axis.dilation, axis.pad_begin,
        axis.pad_end);
  }

  void field(std::span<const Stage> stages) {
    add(stages.size());
    for (const Stage& stage : stages) {
      add(stage.other, stage.other_is_first, stage.binary, stage.unary.function, stage.unary.alpha,
          stage.unary.beta);
    }
  }

  void field(const Epilogue& epilogue) {
    add(epilogue.bias, epilogue.residual, epilogue.clamp.low, epilogue.clamp.high,
        epilogue.activations);
  }

  void field(const IntegerScaling& scaling) {
    add(scaling.zero_point, scaling.weight_zero_points, scaling.offsets, scaling.scales,
        scaling.y_zero_point);
  }

  FieldVisitor& visitor_;
  bool writes_ = false;
};

struct AccessList final : FieldVisitor {
  std::vector<Access> accesses;

  void tensor(const Operand& operand, const View* view, bool writes) override {
    const size_t elements = (view != nullptr ? view->shape : operand.shape).elements();
    if (!operand || elements == 0) return;
    if (view == nullptr)
      return accesses.push_back({&operand, operand.address, operand.bytes(), writes, false});
    ptrdiff_t lowest = 0;
    ptrdiff_t highest = 0;
    for (size_t axis = 0; axis < view->shape.rank(); ++axis) {
      const ptrdiff_t reach = static_cast<ptrdiff_t>(view->shape[axis] - 1) * view->strides[axis];
      (reach < 0 ? lowest : highest) += reach;
    }
    const size_t width = size_of(operand.type);
    const auto spanned = static_cast<size_t>(highest - lowest + 1);
    accesses.push_back(
        {&operand, operand.address + lowest * width, spanned * width, writes, elements < spanned});
  }
};

}  // namespace

void visit_fields(const Descriptor& descriptor, FieldVisitor& visitor) {
  std::visit(FieldWalk(visitor), descriptor);
}

std::vector<Access> accesses_of(const Descriptor& descriptor) {
  AccessList list;
  visit_fields(descriptor, list);
  return std::move(list.accesses);
}

}  // namespace fourlane
