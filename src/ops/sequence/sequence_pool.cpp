// Pooling over ragged sequences of rows, and its gradient.
#include "ops/common/loop_nest.h"

namespace fourlane {
namespace {

using kernels::SequenceMode;

enum Input : uint8_t { data, offsets, max_index };

SequenceMode mode_of(const Attributes& attributes) {
  return static_cast<SequenceMode>(attributes.choice("mode", "sum average sqrt first last max"));
}

size_t sequence_count(const Planning& p) {
  const Shape& shape = p.input(offsets).shape;
  if (p.input(data).rank() == 0) fail(ErrorCode::bad_shape, "a scalar has no rows");
  if (shape.rank() != 1) {
    fail(ErrorCode::bad_shape, "the offsets must have rank 1, but have {}", shape.rank());
  }
  if (shape[0] == 0) fail(ErrorCode::bad_offsets, "the offsets are empty, but must start at 0");
  return shape[0] - 1;
}

Fault check_offsets(const int32_t* table, size_t count, size_t rows) {
  if (table[0] != 0)
    return {ErrorCode::bad_offsets, "the offsets must start at 0, not {}", table[0]};
  for (size_t b = 0; b < count; ++b) {
    if (table[b + 1] < table[b]) {
      return {ErrorCode::bad_offsets, "the offsets must not decrease, but go from {} to {}",
              table[b], table[b + 1]};
    }
  }
  if (static_cast<size_t>(table[count]) == rows) return {};
  return {ErrorCode::bad_offsets, "the offsets must end at the {} rows, not at {}",
          static_cast<int64_t>(rows), table[count]};
}

void emit_offsets_check(Planning& p, size_t count, size_t rows) {
  const Address table = p.input(offsets).address;
  p.step([=](const StepContext& context) {
    return check_offsets(context.at<int32_t>(table), count, rows);
  });
  p.keep_steps();
}

Fault check_max_rows(const kernels::Sequences& sequences, const int32_t* max_rows) {
  for (size_t b = 0; b < sequences.count; ++b) {
    const int32_t begin = sequences.offsets[b];
    const int32_t end = sequences.offsets[b + 1];
    for (size_t i = 0; begin < end && i < sequences.width; ++i) {
      if (const int32_t row = max_rows[b * sequences.width + i]; row < begin || row >= end) {
        return {ErrorCode::bad_offsets, "maxIndex {} is not a row of sequence {}", row,
                static_cast<int64_t>(b)};
      }
    }
  }
  return {};
}

void infer_pool(Inference& inference) {
  if (mode_of(inference.attributes()) != SequenceMode::max && inference.node().outputs.size() > 1) {
    fail(ErrorCode::bad_attribute, "only mode max has an index");
  }
  same_rank(inference);
}

void plan_pool(Planning& p) {
  const size_t count = sequence_count(p);
  const SequenceMode mode = mode_of(p.attributes());
  Shape shape = p.input(data).shape;
  emit_offsets_check(p, count, shape[0]);
  shape[0] = count;
  const Operand max_rows =
      mode == SequenceMode::max ? p.scratch(DataType::int32, shape) : Operand();
  p.set_output(1, max_rows);
  const size_t width = shape.elements(1, shape.rank());
  const float pad = p.attributes().real("pad_value", 0);
  const Address x = p.input(data).address;
  const Address table = p.input(offsets).address;
  const Address rows = max_rows.address;
  const Address y = p.output(0, shape).address;
  p.step([=](const StepContext& context) {
    full_only(context.kernels)
        .sequence_pool({mode, count, width, context.at<int32_t>(table)}, pad, context.at(x),
                       context.at(y), context.at<int32_t>(rows));
  });
}

void infer_gradient(Inference& inference) {
  const bool is_max = mode_of(inference.attributes()) == SequenceMode::max;
  if (is_max != (inference.node().input(max_index) != no_value)) {
    fail(ErrorCode::bad_attribute, "maxIndex must be given for mode max, and only for that");
  }
  same_rank(inference);
}

void plan_gradient(Planning& p) {
  const size_t count = sequence_count(p);
  Shape shape = p.input(data).shape;
  if (shape[0] != count) {
    fail(ErrorCode::bad_shape, "dy must have a row for each of {} sequences, but has {}", count,
         shape[0]);
  }
  check_input_shape(p, max_index, "maxIndex", shape);
  // The last offset is the number of rows.
  const auto* table = reinterpret_cast<const int32_t*>(p.contents(offsets));
  shape[0] = static_cast<size_t>(table[count]);
  if (const Fault fault = check_offsets(table, count, shape[0]); fault.pattern != nullptr) {
    fail(fault.code, fault.pattern, fault.first, fault.second);
  }
  const kernels::Sequences sequences{mode_of(p.attributes()), count,
                                     shape.elements(1, shape.rank()), table};
  const Address dy = p.input(data).address;
  const Address rows = p.input(max_index).address;
  const Address dx = p.output(0, shape).address;
  p.step([=](const StepContext& context) {
    const int32_t* max_rows = context.at<int32_t>(rows);
    const Fault fault = max_rows != nullptr ? check_max_rows(sequences, max_rows) : Fault();
    if (fault.pattern == nullptr)
      full_only(context.kernels)
          .sequence_pool_grad(sequences, context.at(dy), max_rows, context.at(dx));
    return fault;
  });
}

constexpr Operator operators[] = {
    {.name = "ai.fourlane.SequencePool",
     .inputs = "x:T offsets:int32",
     .outputs = "y:T max_index:int32?",
     .types = types::float32,
     .attributes = "mode:string! pad_value:float",
     .infer = infer_pool,
     .plan = plan_pool},
    {.name = "ai.fourlane.SequencePoolGrad",
     .inputs = "dy:T offsets:int32 max_index:int32?",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = "mode:string!",
     .infer = infer_gradient,
     .plan = plan_gradient},
};

}  // namespace

FOURLANE_FAMILY(sequence_pool_operators, operators)

}  // namespace fourlane
