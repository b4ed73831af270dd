// Negative log-likelihood and softmax cross-entropy, and their gradients. A label is read as an
// index, so there is no one-hot tensor, and what an ignored position holds is never used.
#include "ops/common/copy.h"

namespace fourlane {
namespace {

enum Input : uint8_t { scores, labels, weights, loss_gradient };
enum class Loss : uint8_t { likelihood, cross_entropy };
using Reduction = descriptor::Loss::Reduction;

constexpr int32_t ignored = -1;

Reduction reduction_of(const Attributes& attributes) {
  return static_cast<Reduction>(attributes.choice("reduction", "mean sum none"));
}

// A loss has a position for each label. `classes` holds a checked class for each, or `ignored`.
struct Positions {
  kernels::AxisView view;
  Reduction reduction;
  Address classes;
  Address class_weights;

  size_t count() const { return view.outer * view.inner; }

  // Calls visit(position, offset of its class's score, weight) for each that is not ignored.
  template <class Visit>
  void for_each_counted(const StepContext& context, Visit visit) const {
    const float* weight = context.at(class_weights);
    for (size_t outer = 0, i = 0; outer < view.outer; ++outer) {
      for (size_t inner = 0; inner < view.inner; ++inner, ++i) {
        const int32_t c = context.at<int32_t>(classes)[i];
        if (c == ignored) continue;
        visit(i, (outer * view.length + c) * view.inner + inner,
              weight != nullptr ? weight[c] : 1.0);
      }
    }
  }

  double divisor(const StepContext& context) const {
    if (reduction != Reduction::mean) return 1;
    double total = 0;
    for_each_counted(context, [&](size_t, size_t, double weight) { total += weight; });
    return total;
  }
};

Shape loss_shape(const Planning& p) {
  return reduction_of(p.attributes()) == Reduction::none ? p.input(labels).shape : Shape();
}

// Checks the shapes, and emits the step that checks each label.
Positions check_labels(Planning& p) {
  Shape shape = p.input(scores).shape;
  // The row numbers of CountedLabels stand in for scores.
  if (const int64_t count = p.attributes().integer("classes")) shape[1] = checked_size(count);
  if (shape.rank() < 2 || shape[1] == 0) {
    fail(ErrorCode::bad_shape, "the scores must be [batch, classes, ...], with at least one class");
  }
  Shape expected{shape[0]};
  expected.append(shape.part(2, shape.rank()));
  check_input_shape(p, labels, "the labels", expected);
  check_input_shape(p, weights, "the weights", {shape[1]});

  const Address classes = p.scratch(DataType::int32, expected).address;
  const Positions positions{.view = view_around(shape, 1),
                            .reduction = reduction_of(p.attributes()),
                            .classes = classes,
                            .class_weights = p.input(weights).address};
  const Address given = p.input(labels).address;
  const bool is_int64 = p.input(labels).type == DataType::int64;
  const bool can_ignore = p.attributes().find("ignore_index") != nullptr;
  const int64_t ignore_index = p.attributes().integer("ignore_index");
  p.step({.reads = given, .writes = classes}, [=](const StepContext& context) -> Fault {
    const auto class_count = static_cast<int64_t>(positions.view.length);
    for (size_t i = 0; i < positions.count(); ++i) {
      const int64_t label =
          is_int64 ? context.at<int64_t>(given)[i] : context.at<int32_t>(given)[i];
      const bool is_ignored = can_ignore && label == ignore_index;
      if (!is_ignored && (label < 0 || label >= class_count)) {
        return {ErrorCode::bad_label, "label {} is not a class from 0 to {}, and is not ignored",
                label, class_count - 1};
      }
      context.at<int32_t>(positions.classes)[i] =
          is_ignored ? ignored : static_cast<int32_t>(label);
    }
    return {};
  });
  return positions;
}

void infer_loss(Inference& inference) {
  const bool keeps_shape = reduction_of(inference.attributes()) == Reduction::none;
  inference.set_rank(keeps_shape ? inference.input(labels).rank : 0);
  inference.set_rank(inference.input(scores).rank, 1);
}

void plan_loss(Planning& p) {
  const Positions positions = check_labels(p);
  const Operand loss = p.output(0, loss_shape(p));
  // The log-probability is x - peak - log_total. Where those two stay null, x holds it already.
  Operand logs = p.input(scores);
  Address x = logs.address;
  Address peaks;
  Address log_totals;
  const bool is_cross_entropy = p.variant<Loss>() == Loss::cross_entropy;
  if (p.wants_output(1) || (is_cross_entropy && p.node().on_device)) {
    logs = p.wants_output(1) ? p.output_in_place(1, logs.shape) : p.scratch(logs.type, logs.shape);
    const Address log_probabilities = logs.address;
    if (!p.offload(descriptor::Softmax{positions.view, true, p.input(scores), logs})) {
      p.step([=](const StepContext& context) {
        context.kernels.softmax(positions.view, true, context.at(x), context.at(log_probabilities));
      });
    }
    x = log_probabilities;
  } else if (is_cross_entropy) {
    peaks = p.scratch(DataType::float32, {positions.count()}).address;
    log_totals = p.scratch(DataType::float32, {positions.count()}).address;
    p.step([=](const StepContext& context) {
      full_only(context.kernels)
          .log_sum_exp(positions.view, context.at(x), context.at(peaks), context.at(log_totals));
    });
  }

  if (p.offload(
          descriptor::Loss{.reduction = positions.reduction,
                           .axis = positions.view,
                           .log_probabilities = logs,
                           .classes = {DataType::int32, {positions.count()}, positions.classes},
                           .weights = p.input(weights),
                           .y = loss}))
    return;
  if (positions.reduction == Reduction::none) emit_broadcast(p, zero(loss.type), loss);
  const Address out = loss.address;
  p.step([=](const StepContext& context) {
    double total = 0;
    positions.for_each_counted(context, [&](size_t i, size_t at, double weight) {
      double log_probability = context.at(x)[at];
      if (context.at(peaks) != nullptr)
        log_probability = log_probability - context.at(peaks)[i] - context.at(log_totals)[i];
      const double term = 0 - weight * log_probability;
      if (positions.reduction == Reduction::none) context.at(out)[i] = static_cast<float>(term);
      total += term;
    });
    if (positions.reduction == Reduction::none) return;
    *context.at(out) = static_cast<float>(total / positions.divisor(context));
  });
}

void infer_gradient(Inference& inference) {
  reduction_of(inference.attributes());
  same_rank(inference);
}

void plan_gradient(Planning& p) {
  const Positions positions = check_labels(p);
  const Shape shape = loss_shape(p);
  // A list of one serves for a scalar.
  if (shape.rank() > 0 || p.input(loss_gradient).shape != Shape{1}) {
    check_input_shape(p, loss_gradient, "dLoss", shape);
  }
  const bool is_likelihood = p.variant<Loss>() == Loss::likelihood;
  const Operand dx = p.output_in_place(0, p.input(scores).shape);
  // For the likelihood, a position's factor goes straight into dx, at its class. For the
  // cross-entropy, the kernel multiplies by it.
  const Operand factors = is_likelihood ? dx : p.scratch(dx.type, {positions.count()});
  emit_broadcast(p, zero(dx.type), factors);
  const Address x = p.input(scores).address;
  const Address given = p.input(loss_gradient).address;
  const Address scales = factors.address;
  const Address out = dx.address;
  p.step([=](const StepContext& context) {
    const double divisor = positions.divisor(context);
    positions.for_each_counted(context, [&](size_t i, size_t at, double weight) {
      const double d_loss = context.at(given)[positions.reduction == Reduction::none ? i : 0];
      const auto factor = static_cast<float>(d_loss * weight / divisor);
      context.at(scales)[is_likelihood ? at : i] = is_likelihood ? -factor : factor;
    });
    if (is_likelihood) return;
    full_only(context.kernels)
        .cross_entropy_grad(positions.view, context.at(x), context.at<int32_t>(positions.classes),
                            context.at(scales), context.at(out));
  });
}

// For a loss that is taken in pieces. It checks the labels as the loss would, and gives the
// positions that are not ignored, their number, and what the sum of their losses is divided by.
void plan_counted_labels(Planning& p) {
  const Positions positions = check_labels(p);
  const Address list = p.output(0, {positions.count()}).address;
  const Address length = p.output(1, {1}).address;
  const Address divisor = p.output(2, {}).address;
  p.step([=](const StepContext& context) {
    size_t count = 0;
    positions.for_each_counted(context, [&](size_t i, size_t, double) {
      context.at<uint32_t>(list)[count++] = static_cast<uint32_t>(i);
    });
    *context.at<uint64_t>(length) = count;
    *context.at(divisor) = static_cast<float>(positions.divisor(context));
  });
}

constexpr Operator loss(const char* name, Loss kind, Signature outputs) {
  return {.name = name,
          .inputs = "scores:T labels:index weights:T?",
          .outputs = outputs,
          .types = types::float32,
          .attributes = "ignore_index:int reduction:string",
          .infer = infer_loss,
          .plan = plan_loss,
          .variant = variant_of(kind),
          .primitive = Primitive::loss};
}

constexpr Operator gradient(const char* name, Loss kind) {
  return {.name = name,
          .inputs = "scores:T labels:index weights:T? loss_gradient:T",
          .outputs = "score_gradients:T",
          .types = types::float32,
          .attributes = "ignore_index:int reduction:string",
          .infer = infer_gradient,
          .plan = plan_gradient,
          .variant = variant_of(kind)};
}

constexpr Operator operators[] = {
    loss("NegativeLogLikelihoodLoss", Loss::likelihood, "loss:T"),
    loss("SoftmaxCrossEntropyLoss", Loss::cross_entropy, "loss:T log_prob:T?"),
    gradient("ai.fourlane.NllLossGrad", Loss::likelihood),
    gradient("ai.fourlane.SoftmaxCrossEntropyGrad", Loss::cross_entropy),
    {.name = "fourlane.CountedLabels",
     .inputs = "rows:int64 labels:index weights:T?",
     .outputs = "positions:int32 count:int64 divisor:float32",
     .types = types::float32,
     .attributes = "classes:int! ignore_index:int reduction:string",
     .plan = plan_counted_labels},
};

}  // namespace

FOURLANE_FAMILY(loss_operators, operators)

}  // namespace fourlane
