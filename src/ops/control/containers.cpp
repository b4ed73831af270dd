// ONNX's sequences and optionals. At run time a sequence is one flat tensor, so that branches and
// loops pass it on like any other. It starts with a header, which holds the number of tensors and
// the shape of each, and their elements follow. An optional is a sequence of at most one tensor.
#include <algorithm>
#include <cstring>

#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

// The tensors of a sequence.
using Parts = std::vector<Operand>;

size_t header_bytes(uint64_t count) {
  return checked_size(static_cast<int64_t>((sizeof(count) + count * sizeof(Shape) + 7) / 8 * 8));
}

// Views of a sequence's tensors. This reads the header, so the plan holds only for those shapes.
Parts parts_of(Planning& p, const Operand& sequence) {
  const auto header = [&](uint64_t count) {
    return p.observe(sequence.view({header_bytes(count) / size_of(sequence.type)}));
  };
  const auto count = static_cast<size_t>(*reinterpret_cast<const uint64_t*>(header(0)));
  const auto* shapes = reinterpret_cast<const Shape*>(header(count) + sizeof(uint64_t));
  Parts parts;
  for (size_t i = 0, first = header_bytes(count) / size_of(sequence.type); i < count; ++i) {
    parts.push_back(sequence.view(shapes[i], first));
    first += shapes[i].elements();
  }
  return parts;
}

// Makes output 0 the sequence of these tensors.
void output_sequence(Planning& p, std::span<const Operand> parts) {
  const DataType type = p.output_type();
  const size_t bytes = header_bytes(parts.size());
  auto* const header = p.table<std::byte>(bytes);
  std::memset(header, 0, bytes);
  *reinterpret_cast<uint64_t*>(header) = parts.size();
  Parts runs{{type, {bytes / size_of(type)}, Address::of(header)}};
  for (size_t i = 0; i < parts.size(); ++i) {
    const Operand& part = parts[i];
    new (header + sizeof(uint64_t) + i * sizeof(Shape)) Shape(part.shape);
    // Neighbours in memory are copied together.
    const Address end = runs.back().address + runs.back().bytes();
    if (i > 0 && end.space == part.address.space && end.offset == part.address.offset) {
      runs.back().shape[0] += part.elements();
    } else {
      runs.push_back(part.view({part.elements()}));
    }
  }
  p.set_output(0, concatenated(p, runs, 0));
}

// Input `i` as a position among `count` parts. With `may_be_end`, it can also be `count`.
ptrdiff_t position_in(Planning& p, size_t i, size_t count, bool may_be_end) {
  const auto size = static_cast<int64_t>(count);
  const int64_t position = scalar_integer(p, i, "the position", may_be_end ? size : -1);
  if (position < -size || position >= size + (may_be_end ? 1 : 0)) {
    fail(ErrorCode::bad_index, "position {} is outside a sequence of length {}", position, count);
  }
  return static_cast<ptrdiff_t>(position < 0 ? position + size : position);
}

void infer_empty(Inference& inference) {
  inference.set_type(data_type_from_onnx(inference.attributes().integer("dtype", 1)), 0,
                     Container::sequence);
}

void plan_construct(Planning& p) { output_sequence(p, p.inputs()); }

void plan_insert(Planning& p) {
  enum Input : uint8_t { sequence, tensor, position };
  Parts parts = parts_of(p, p.input(sequence));
  const ptrdiff_t at = position_in(p, position, parts.size(), /*may_be_end=*/true);
  parts.insert(parts.begin() + at, p.input(tensor));
  output_sequence(p, parts);
}

void plan_erase(Planning& p) {
  Parts parts = parts_of(p, p.input(0));
  parts.erase(parts.begin() + position_in(p, 1, parts.size(), /*may_be_end=*/false));
  output_sequence(p, parts);
}

void plan_at(Planning& p) {
  const Parts parts = parts_of(p, p.input(0));
  p.set_output(0, parts[position_in(p, 1, parts.size(), /*may_be_end=*/false)]);
}

void plan_length(Planning& p) {
  p.set_output(0, scalar(p, static_cast<double>(parts_of(p, p.input(0)).size()), DataType::int64));
}

void plan_split(Planning& p) {
  Integers sizes = p.integers(1);
  const Operand& x = p.input(0);
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  const auto length = static_cast<int64_t>(x.shape[axis]);
  if (p.input(1).rank() == 0) {
    const int64_t each = p.input(1) ? std::min<int64_t>(sizes[0], max_elements) : 1;
    if (each < 1)
      fail(ErrorCode::bad_shape, "the size of a part must be positive, but is {}", each);
    sizes.clear();
    for (int64_t first = 0; first < length; first += each)
      sizes.push_back(std::min(each, length - first));
  }
  int64_t total = 0;
  for (const int64_t size : sizes) total += static_cast<int64_t>(checked_size(size));
  if (total != length) fail(ErrorCode::bad_shape, "sizes {} do not add up to {}", sizes, length);
  const bool keeps_axis = p.input(1) || p.attributes().integer("keepdims", 1) != 0;
  Parts parts;
  size_t first = 0;
  for (const int64_t size : sizes) {
    const Operand part = sliced(p, x, axis, first, static_cast<size_t>(size));
    parts.push_back(keeps_axis ? part : part.view(without_axis(part.shape, axis)));
    first += static_cast<size_t>(size);
  }
  output_sequence(p, parts);
}

void plan_concat(Planning& p) {
  Parts parts = parts_of(p, p.input(0));
  if (parts.empty()) fail(ErrorCode::bad_shape, "the sequence is empty");
  const bool stacks = p.attributes().integer("new_axis") != 0;
  const size_t axis = p.axis(p.attributes().integer("axis"), parts[0].rank() + (stacks ? 1 : 0));
  for (Operand& part : parts) {
    if (stacks) part.shape = with_axis(part.shape, std::min(axis, part.rank()), 1);
  }
  p.set_output(0, concatenated(p, parts, axis));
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
  inference.set_type(
      has_input ? inference.input(0).type : data_type_from_onnx(declared[0]), 0,
      inside == Container::sequence ? Container::optional_sequence : Container::optional);
}

// The element of the optional in input 0, if any. A tensor or a sequence is its own element.
Parts element_of(Planning& p) {
  if (!p.input(0)) return {};
  if (!is_optional(p.graph().values[p.node().inputs[0]].container)) return {p.input(0)};
  return parts_of(p, p.input(0));
}

void plan_has_element(Planning& p) {
  p.set_output(0, scalar(p, element_of(p).empty() ? 0 : 1, DataType::boolean));
}

void infer_get_element(Inference& inference) {
  const Value& given = inference.input(0);
  const bool is_sequence =
      given.container == Container::sequence || given.container == Container::optional_sequence;
  inference.set_type(given.type, 0, is_sequence ? Container::sequence : Container::none);
}

void plan_get_element(Planning& p) {
  const Parts element = element_of(p);
  if (element.empty()) fail(ErrorCode::bad_input, "the optional is empty");
  p.set_output(0, element[0]);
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
     .plan = plan_insert},
    {.name = "SequenceErase",
     .inputs = "sequence:sequence position:index?",
     .outputs = "sequence:sequence",
     .types = types::all,
     .plan = plan_erase},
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
     .plan = plan_length},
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
