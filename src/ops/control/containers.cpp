// ONNX's sequences and optionals. At run time a sequence is a FlatSequence, and an optional is a
// sequence of at most one tensor. Steps find the parts, so that one plan serves a loop for as long
// as the shapes of the parts that it touches stay the same.
#include <algorithm>
#include <memory>

#include "kernels/portable/move.h"
#include "ops/common/wide.h"
#include "ops/control/container_steps.h"

namespace fourlane {
namespace {

using kernels::portable::copy_bytes;

// An input that names a position in a sequence. If it is left out, that is the last one.
class Position {
 public:
  // With `may_be_end`, the last position is the one after all parts.
  Position(const Planning& p, size_t input, bool may_be_end)
      : address_(p.input(input).address), type_(p.input(input).type), may_be_end_(may_be_end) {
    check_scalar(p, input, "the position");
  }

  Fault check(const StepContext& context, const FlatSequence& sequence) const {
    const auto length = static_cast<int64_t>(sequence.length());
    const int64_t position = given(context, length);
    if (position >= -length && position < length + (may_be_end_ ? 1 : 0)) return {};
    return {ErrorCode::bad_index, "position {} is outside a sequence of length {}", position,
            length};
  }

  // It must have passed check().
  size_t in(const StepContext& context, const FlatSequence& sequence) const {
    const auto length = static_cast<int64_t>(sequence.length());
    const int64_t position = given(context, length);
    return static_cast<size_t>(position < 0 ? position + length : position);
  }

 private:
  int64_t given(const StepContext& context, int64_t length) const {
    if (type_ == DataType::unknown) return may_be_end_ ? length : -1;
    return type_ == DataType::int64 ? *context.at<int64_t>(address_)
                                    : *context.at<int32_t>(address_);
  }

  Address address_;
  DataType type_;
  bool may_be_end_;
};

// Makes output 0 start as the sequence in input 0, which is copied only if it is read again.
Address output_to_change(Planning& p) {
  const Address in = p.input(0).address;
  const Address out = p.output_in_place(0, p.input(0).shape).address;
  if (!p.may_overwrite(0)) {
    p.step([=](const StepContext& context) {
      copy_bytes(context.at<std::byte>(in), context.at<std::byte>(out),
                 context.at<FlatSequence>(in)->used_bytes());
    });
  }
  return out;
}

// Makes output 0 the parts of input 0, in a sequence of this room.
Address output_moved(Planning& p, SequenceRoom room) {
  const Address in = p.input(0).address;
  const Address out = output_with_room(p, room);
  p.step([=](const StepContext& context) {
    const FlatSequence& old = *context.at<FlatSequence>(in);
    auto* const sequence = new (context.at<std::byte>(out)) FlatSequence(room);
    for (size_t i = 0; i < old.length(); ++i)
      copy_bytes(old[i].elements(), sequence->append(old[i].shape, old[i].bytes), old[i].bytes);
  });
  return out;
}

// Makes output 0 a copy of the part that input 1 names, or else of the last one. `if_empty` is
// reported in place of a bad position.
void output_part(Planning& p, Fault if_empty) {
  const Address in = p.input(0).address;
  const Position position(p, 1, /*may_be_end=*/false);
  const auto shape = found_by_step<Shape>(p, [=](const StepContext& context, Shape& found) {
    const FlatSequence& sequence = *context.at<FlatSequence>(in);
    if (const Fault fault = position.check(context, sequence); fault.pattern != nullptr)
      return if_empty.pattern != nullptr ? if_empty : fault;
    found = sequence[position.in(context, sequence)].shape;
    return Fault{};
  });
  const Address out = p.output(0, shape).address;
  p.step([=](const StepContext& context) {
    const FlatSequence& sequence = *context.at<FlatSequence>(in);
    const SequencePart& part = sequence[position.in(context, sequence)];
    copy_bytes(part.elements(), context.at<std::byte>(out), part.bytes);
  });
}

// Copies `count` runs of `bytes`, which lie a stride apart on either side.
void copy_runs(size_t count, size_t bytes, const std::byte* from, size_t from_stride, std::byte* to,
               size_t to_stride) {
  if (count == 1 || bytes == 0) return copy_bytes(from, to, bytes);
  kernels::portable::copy_items({.item_size = bytes,
                                 .rows = 1,
                                 .columns = count,
                                 .from = {from, 0, static_cast<ptrdiff_t>(from_stride)},
                                 .to = {to, 0, static_cast<ptrdiff_t>(to_stride)}});
}

void infer_empty(Inference& inference) {
  inference.set_type(value_type_from_onnx(inference.attributes().integer("dtype", 1)), 0,
                     Container::sequence);
}

void plan_construct(Planning& p) {
  const std::span parts(p.table<Operand>(p.input_count()), p.input_count());
  std::uninitialized_copy(p.inputs().begin(), p.inputs().end(), parts.begin());
  SequenceRoom room{.slots = parts.size()};
  for (const Operand& part : parts) room.part_bytes += SequencePart::footprint(part.bytes());
  const Address out = output_with_room(p, room);
  p.step([=](const StepContext& context) {
    auto* const sequence = new (context.at<std::byte>(out)) FlatSequence(room);
    for (const Operand& part : parts) {
      copy_bytes(context.at<std::byte>(part.address), sequence->append(part.shape, part.bytes()),
                 part.bytes());
    }
  });
}

void plan_insert(Planning& p) {
  enum Input : uint8_t { old_sequence, new_part, given_position };
  const Address in = p.input(old_sequence).address;
  const Operand part = p.input(new_part);
  const size_t bytes = part.bytes();
  const Position position(p, given_position, /*may_be_end=*/true);
  // It has no slots if the sequence need not move.
  const auto room =
      found_by_step<SequenceRoom>(p, [=](const StepContext& context, SequenceRoom& found) {
        const FlatSequence& sequence = *context.at<FlatSequence>(in);
        found = sequence.has_room_for(bytes) ? SequenceRoom() : sequence.larger_room(bytes);
        return position.check(context, sequence);
      });
  const Address out = room.slots == 0 ? output_to_change(p) : output_moved(p, room);
  p.step([=](const StepContext& context) {
    FlatSequence& sequence = *context.at<FlatSequence>(out);
    std::byte* const to = sequence.insert(position.in(context, sequence), part.shape, bytes);
    copy_bytes(context.at<std::byte>(part.address), to, bytes);
  });
}

void plan_erase(Planning& p) {
  const Position position(p, 1, /*may_be_end=*/false);
  const Address out = output_to_change(p);
  p.step([=](const StepContext& context) {
    FlatSequence& sequence = *context.at<FlatSequence>(out);
    const Fault fault = position.check(context, sequence);
    if (fault.pattern == nullptr) sequence.erase(position.in(context, sequence));
    return fault;
  });
}

void plan_at(Planning& p) { output_part(p, {}); }

template <class Element>
void plan_length(Planning& p) {
  const Address in = p.input(0).address;
  const Address out = p.output(0, {}).address;
  p.step([=](const StepContext& context) {
    *context.at<Element>(out) = static_cast<Element>(context.at<FlatSequence>(in)->length());
  });
}

// The size of each part that SplitToSequence cuts from an axis of `length`.
std::span<const size_t> split_sizes(Planning& p, size_t length) {
  const Integers given = p.integers(1);
  if (p.input(1).rank() == 0) {
    const int64_t wanted = p.input(1) ? std::min<int64_t>(given[0], max_elements) : 1;
    if (wanted < 1)
      fail(ErrorCode::bad_shape, "the size of a part must be positive, but is {}", wanted);
    const auto each = static_cast<size_t>(wanted);
    const size_t count = (length + each - 1) / each;
    auto* const sizes = p.table<size_t>(count);
    for (size_t i = 0; i < count; ++i) sizes[i] = std::min(each, length - i * each);
    return {sizes, count};
  }
  auto* const sizes = p.table<size_t>(given.size());
  uint64_t total = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    sizes[i] = checked_size(given[i]);
    total += sizes[i];
  }
  if (total != length) fail(ErrorCode::bad_shape, "sizes {} do not add up to {}", given, length);
  return {sizes, given.size()};
}

void plan_split(Planning& p) {
  const Operand x = p.input(0);
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  const std::span<const size_t> sizes = split_sizes(p, x.shape[axis]);
  const bool keeps_axis = p.input(1) || p.attributes().integer("keepdims", 1) != 0;
  const Shape part_shape = keeps_axis ? x.shape : without_axis(x.shape, axis);
  const size_t outer = x.shape.elements(0, axis);
  const size_t inner_bytes = x.shape.elements(axis + 1, x.rank()) * size_of(x.type);
  SequenceRoom room{.slots = sizes.size()};
  for (const size_t size : sizes)
    room.part_bytes += SequencePart::footprint(outer * size * inner_bytes);
  const Address out = output_with_room(p, room);
  p.step([=](const StepContext& context) {
    auto* const sequence = new (context.at<std::byte>(out)) FlatSequence(room);
    Shape shape = part_shape;
    Address from = x.address;
    for (const size_t size : sizes) {
      if (keeps_axis) shape[axis] = size;
      const size_t run = size * inner_bytes;
      std::byte* const to = sequence->append(shape, outer * run);
      if (outer > 0)
        copy_runs(outer, run, context.at<std::byte>(from), x.shape[axis] * inner_bytes, to, run);
      from = from + run;
    }
  });
}

void plan_concat(Planning& p) {
  const Address in = p.input(0).address;
  const auto first = found_by_step<Shape>(p, [=](const StepContext& context, Shape& found) {
    const FlatSequence& sequence = *context.at<FlatSequence>(in);
    if (sequence.length() == 0) return Fault{ErrorCode::bad_shape, "the sequence is empty"};
    found = sequence[0].shape;
    return Fault{};
  });
  const bool stacks = p.attributes().integer("new_axis") != 0;
  const size_t axis = p.axis(p.attributes().integer("axis"), first.rank() + (stacks ? 1 : 0));
  const auto total = found_by_step<int64_t>(p, [=](const StepContext& context, int64_t& found) {
    const FlatSequence& sequence = *context.at<FlatSequence>(in);
    Shape expected = first;
    found = 0;
    for (size_t i = 0; i < sequence.length(); ++i) {
      const Shape& shape = sequence[i].shape;
      if (!stacks) expected[axis] = shape[axis];
      if (shape != expected) {
        return Fault{ErrorCode::bad_shape,
                     "input {} differs from input 0 on an axis other than the one to join",
                     static_cast<int64_t>(i)};
      }
      found += stacks ? 1 : static_cast<int64_t>(shape[axis]);
    }
    return Fault{};
  });
  Shape shape = stacks ? with_axis(first, axis, 1) : first;
  shape[axis] = checked_size(total);
  const Operand y = p.output(0, shape);
  if (y.elements() == 0) return;
  const size_t outer = shape.elements(0, axis);
  const size_t row_bytes = y.bytes() / outer;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const FlatSequence& sequence = *context.at<FlatSequence>(in);
    auto* to = context.at<std::byte>(out);
    for (size_t i = 0; i < sequence.length(); ++i) {
      const size_t run = sequence[i].bytes / outer;
      copy_runs(outer, run, sequence[i].elements(), run, to, row_bytes);
      to += run;
    }
  });
}

// The ONNX reader turns the attribute "type" into a list. Its first entry is the element type, and
// it has a second entry if the optional holds a sequence.
void infer_optional(Inference& inference) {
  const Integers& declared = inference.attributes().integers("type");
  const bool has_input = !inference.node().inputs.empty();
  if (!has_input && declared.empty())
    fail(ErrorCode::bad_model, "it has neither an input nor a type");
  const Container inside = has_input             ? inference.input(0).container
                           : declared.size() > 1 ? Container::sequence
                                                 : Container::none;
  if (is_optional(inside)) fail(ErrorCode::bad_type, "its input is an optional already");
  if (is_map(inside)) fail(ErrorCode::bad_type, "its input cannot be {}", name_of(inside));
  inference.set_type(
      has_input ? inference.input(0).type : value_type_from_onnx(declared[0]), 0,
      inside == Container::sequence ? Container::optional_sequence : Container::optional);
}

// Input 0 may also be a tensor or a sequence, which is its own element, or be left out.
bool takes_optional(const Planning& p) {
  return p.input(0) && is_optional(p.graph().values[p.node().inputs[0]].container);
}

void plan_has_element(Planning& p) {
  if (takes_optional(p)) return plan_length<uint8_t>(p);
  p.set_output(0, scalar(p, p.input(0) ? 1 : 0, DataType::boolean));
}

void infer_get_element(Inference& inference) {
  const Value& given = inference.input(0);
  if (is_map(given.container))
    fail(ErrorCode::bad_type, "its input cannot be {}", name_of(given.container));
  const bool is_sequence =
      given.container == Container::sequence || given.container == Container::optional_sequence;
  inference.set_type(given.type, 0, is_sequence ? Container::sequence : Container::none);
}

void plan_get_element(Planning& p) {
  if (takes_optional(p)) return output_part(p, {ErrorCode::bad_input, "the optional is empty"});
  p.set_output(0, p.input(0));
}

constexpr Operator operators[] = {
    {.name = "SequenceEmpty",
     .outputs = "sequence:inferred",
     .types = types::all,
     .attributes = "dtype:int",
     .infer = infer_empty,
     .plan = plan_construct},
    {.name = "SequenceConstruct",
     .inputs = "tensors:T...",
     .outputs = "sequence:sequence",
     .types = types::all,
     .plan = plan_construct},
    {.name = "SequenceInsert",
     .inputs = "sequence:sequence tensor:T position:index?",
     .outputs = "sequence:sequence",
     .types = types::all,
     .plan = plan_insert,
     .traits = Trait::updates},
    {.name = "SequenceErase",
     .inputs = "sequence:sequence position:index?",
     .outputs = "sequence:sequence",
     .types = types::all,
     .plan = plan_erase,
     .traits = Trait::updates},
    {.name = "SequenceAt",
     .inputs = "sequence:sequence position:index",
     .outputs = "tensor:T",
     .types = types::all,
     .plan = plan_at},
    {.name = "SequenceLength",
     .inputs = "sequence:sequence",
     .outputs = "length:int64",
     .types = types::all,
     .infer = fixed_rank<0>,
     .plan = plan_length<int64_t>},
    {.name = "SplitToSequence",
     .inputs = "x:T split:index?",
     .outputs = "sequence:sequence",
     .types = types::all,
     .attributes = "axis:int keepdims:int",
     .plan = plan_split},
    {.name = "ConcatFromSequence",
     .inputs = "sequence:sequence",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int! new_axis:int",
     .plan = plan_concat},
    {.name = "Optional",
     .inputs = "x:value?",
     .outputs = "y:inferred",
     .types = types::all,
     .attributes = "type:ints",
     .infer = infer_optional,
     .plan = plan_construct},
    {.name = "OptionalHasElement",
     .inputs = "optional:value?",
     .outputs = "y:boolean",
     .types = types::all,
     .infer = fixed_rank<0>,
     .plan = plan_has_element},
    {.name = "OptionalGetElement",
     .inputs = "optional:value",
     .outputs = "y:inferred",
     .types = types::all,
     .infer = infer_get_element,
     .plan = plan_get_element},
};

}  // namespace

FOURLANE_FAMILY(containers_operators, operators)

}  // namespace fourlane
