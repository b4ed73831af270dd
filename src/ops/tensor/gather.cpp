// Reading by index.
#include "ops/common/copy.h"
#include "ops/common/indices.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void infer_gather(Inference& inference) {
  const int data = inference.input(0).rank;
  const int indices = inference.input(1).rank;
  if (data > 0 && indices >= 0) inference.set_rank(data + indices - 1);
}

void plan_gather(Planning& p) {
  const Operand& x = p.input(0);
  const Operand& indices = p.input(1);
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  Shape shape = x.shape.part(0, axis);
  shape.append(indices.shape);
  shape.append(x.shape.part(axis + 1, x.rank()));
  const size_t count = indices.elements();

  // One known index is a slice, which often needs no step at all.
  if (count == 1 && indices.is_known()) {
    const int64_t index = scalar_integer(p, 1, "the index");
    if (const auto size = static_cast<int64_t>(x.shape[axis]); index >= -size && index < size) {
      const auto position = static_cast<size_t>(index < 0 ? index + size : index);
      return p.set_output(0, sliced(p, x, axis, position, 1).view(shape));
    }
  }
  const Address positions = checked_positions(p, indices, count, count, {x.shape[axis]});
  p.set_output(0, gathered(p, x, axis, positions, count).view(shape));
}

template <Rows Find(Planning&)>
void plan_gather_rows(Planning& p) {
  const Rows rows = Find(p);
  const Operand table =
      p.input(0).view({p.input(0).elements() / std::max<size_t>(rows.width, 1), rows.width});
  p.set_output(0, gathered(p, table, 0, rows.positions, rows.count).view(rows.shape));
}

void plan_reverse_sequence(Planning& p) {
  const Operand& x = p.input(0);
  const size_t batch_axis = p.axis(p.attributes().integer("batch_axis", 1), x.rank());
  const size_t time_axis = p.axis(p.attributes().integer("time_axis"), x.rank());
  if (batch_axis + time_axis != 1)
    fail(ErrorCode::bad_axis, "batch_axis and time_axis must be 0 and 1, in either order");
  const size_t batch = x.shape[batch_axis];
  const size_t steps = x.shape[time_axis];
  check_input_shape(p, 1, "sequence_lens", {batch});
  const Address positions = p.scratch(DataType::uint32, {batch, steps}).address;
  const Address lengths = converted(p, p.input(1), DataType::int64).address;
  p.step([=](const StepContext& context) {
    for (size_t n = 0; n < batch; ++n) {
      const int64_t length = context.at<int64_t>(lengths)[n];
      if (length < 0 || length > static_cast<int64_t>(steps)) {
        return Fault{ErrorCode::bad_index, "sequence length {} is not from 0 to {}", length,
                     static_cast<int64_t>(steps)};
      }
      const auto row = [&](size_t time) {
        return time_axis == 0 ? time * batch + n : n * steps + time;
      };
      const auto end = static_cast<size_t>(length);
      for (size_t time = 0; time < steps; ++time) {
        context.at<uint32_t>(positions)[row(time)] =
            static_cast<uint32_t>(row(time < end ? end - 1 - time : time));
      }
    }
    return Fault{};
  });
  const Operand rows = x.view({batch * steps, x.shape.elements(2, x.rank())});
  p.set_output(0, gathered(p, rows, 0, positions, batch * steps).view(x.shape));
}

constexpr Operator operators[] = {
    {.name = "Gather",
     .engine = Engine::lite,
     .inputs = "data:T indices:index",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int",
     .infer = infer_gather,
     .plan = plan_gather,
     .primitive = Primitive::gather,
     .traits = Trait::selects},
    {.name = "GatherND",
     .engine = Engine::lite,
     .inputs = "data:T indices:index",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "batch_dims:int",
     .plan = plan_gather_rows<rows_by_tuples>,
     .primitive = Primitive::gather},
    {.name = "GatherElements",
     .engine = Engine::lite,
     .inputs = "data:T indices:index",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int",
     .infer = same_rank,
     .plan = plan_gather_rows<rows_along_axis>,
     .primitive = Primitive::gather},
    {.name = "ReverseSequence",
     .inputs = "x:T lengths:index",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "batch_axis:int time_axis:int",
     .infer = same_rank,
     .plan = plan_reverse_sequence},
};

}  // namespace

FOURLANE_FAMILY(gather_operators, operators)

}  // namespace fourlane
