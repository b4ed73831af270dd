#include "plan/planning.h"

#include "plan/location.h"

namespace fourlane {

Operand Operand::view(const Shape& new_shape, size_t first) const {
  byte_size(type, new_shape);
  return {type, new_shape, address + first * size_of(type), storage};
}

Strides cache_strides(const Shape& shape, CacheOrder order) {
  const auto [batch, heads, length, depth] = std::array{shape[0], shape[1], shape[2], shape[3]};
  const size_t head = order == CacheOrder::plain ? length * depth : depth;
  const size_t row = order == CacheOrder::plain ? depth : batch * heads * depth;
  return {static_cast<ptrdiff_t>(heads * head), static_cast<ptrdiff_t>(head),
          static_cast<ptrdiff_t>(row), 1};
}

const Operand& Planning::input(size_t i) const {
  static constexpr Operand absent;
  return i < inputs_.size() ? inputs_[i] : absent;
}

Operand Planning::packed_input(size_t i) {
  return is_packed(i) ? input(i) : node_->op->pack(*this, input(i));
}

Integers Planning::integers(size_t i) {
  const Operand& operand = input(i);
  if (!operand) return {};
  if (operand.rank() > 1) {
    fail(ErrorCode::bad_shape, "input {} must be a list, but has {} axes", i, operand.rank());
  }
  const std::byte* data = contents(i);
  Integers list(operand.elements());
  for (size_t k = 0; k < list.size(); ++k) {
    list[k] = operand.type == DataType::int64 ? reinterpret_cast<const int64_t*>(data)[k]
                                              : reinterpret_cast<const int32_t*>(data)[k];
  }
  return list;
}

size_t Planning::axis(int64_t axis, size_t rank) const {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(ErrorCode::bad_axis, "axis {} does not exist in a tensor of rank {}", axis, rank);
  }
  const auto position = static_cast<size_t>(axis < 0 ? axis + count : axis);
  if (!node_->channels_last || position == 0) return position;
  return position == 1 ? rank - 1 : position - 1;
}

bool Planning::wants_output(size_t i) const { return node_->output(i) != no_value; }

DataType Planning::output_type(size_t i) const { return graph_.values[node_->outputs[i]].type; }

Operand Planning::output(size_t i, const Shape& shape) {
  return outputs_[i] = scratch(output_type(i), shape);
}

Address Planning::optional_output(size_t i, const Shape& shape) {
  return wants_output(i) ? output(i, shape).address : Address();
}

Operand Planning::output_in_place(size_t i, const Shape& shape, size_t candidates) {
  const DataType type = output_type(i);
  const size_t bytes = byte_size(type, shape);
  for (size_t k = 0; k < candidates; ++k) {
    const Operand& old = input(k);
    if (size_of(old.type) == size_of(type) && old.bytes() == bytes && may_overwrite(k)) {
      return outputs_[i] = {type, shape, old.address, old.storage};
    }
  }
  return output(i, shape);
}

void Planning::set_output(size_t i, const Operand& operand) {
  if (wants_output(i)) outputs_[i] = operand;
}

Operand Planning::scratch(DataType type, const Shape& shape) {
  Operand operand;
  operand.type = type;
  operand.shape = shape;
  allocate(operand, byte_size(type, shape));
  return operand;
}

Prepared* Planning::find_prepared() const {
  for (const std::unique_ptr<Prepared>& each : *prepared_) {
    if (each->node == node_) return each.get();
  }
  return nullptr;
}

Prepared& Planning::keep(std::unique_ptr<Prepared> made) {
  made->node = node_;
  return *prepared_->emplace_back(std::move(made));
}

void Planning::call_plan() {
  const Operator& op = *node_->op;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (op.inputs.kind(i) != Signature::Kind::T || !inputs_[i]) continue;
    if ((only(inputs_[i].type) & op.only_full.types) == 0) break;
    if (op.only_full.plan == nullptr) fail(ErrorCode::unsupported, "type {}", inputs_[i].type);
    return op.only_full.plan(*this);
  }
  op.plan(*this);
}

void Planning::plan_node() {
  outputs_.assign(node_->outputs.size(), Operand());
  first_droppable_step_ = steps_.size();
  try {
    call_plan();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(error.code(), fill_in("{}: {}", {location().describe(), error.what()}));
  }
  if (!node_->subgraphs.empty()) return;
  for (const Operand& output : outputs_) {
    if (output && output.elements() > 0) return;
  }
  steps_.resize(first_droppable_step_);
}

Operand Planning::constant_operand(const Tensor& tensor) {
  return {tensor.type(), tensor.shape(), Address::of(tensor.data())};
}

void Planning::add_step(void (*run)(const void*, StepContext&), const void* parameters,
                        bool can_fault, const Touches* only) {
  before_cpu_step(only);
  steps_.push_back(
      {run, parameters, can_fault ? new (table<Location>(1)) Location(location()) : nullptr});
}

// Shapes are shown as the user's model has them, whatever their layout here.
Location Planning::location() const {
  Location found{&node_->origin, inputs_.size()};
  for (size_t i = 0; i < std::min(inputs_.size(), Location::most_shown); ++i) {
    const Operand& operand = inputs_[i];
    if (!operand) continue;
    Shape shape = operand.shape;
    if (graph_.values[node_->inputs[i]].channels_last && shape.rank() > 2) {
      shape = {shape[0], shape.back()};
      shape.append(operand.shape.part(1, operand.rank() - 1));
    }
    found.inputs[i] = {operand.type, shape};
  }
  return found;
}

void check_input_rank(const Planning& p, size_t i, const char* name, size_t rank) {
  if (p.input(i) && p.input(i).rank() != rank) {
    fail(ErrorCode::bad_shape, "{} must have rank {}, but has {}", name, rank, p.input(i).rank());
  }
}

void check_input_shape(const Planning& p, size_t i, const char* name, const Shape& expected) {
  const Operand& input = p.input(i);
  if (!input || input.shape == expected) return;
  check_input_rank(p, i, name, expected.rank());
  size_t axis = 0;
  while (input.shape[axis] == expected[axis]) ++axis;
  fail(ErrorCode::bad_shape, "axis {} of {} must have size {}, but has {}", axis, name,
       expected[axis], input.shape[axis]);
}

}  // namespace fourlane
