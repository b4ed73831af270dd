// Casts the tensors of a sequence or an optional from half floats to float32, or back. Inside a
// graph they are float32, so this is for a model's inputs and outputs.
#include "kernels/kernels.h"
#include "ops/control/container_steps.h"

namespace fourlane {
namespace {

void infer_cast_parts(Inference& inference) {
  inference.set_type(static_cast<DataType>(inference.attributes().integer("to")), 0,
                     inference.input(0).container);
}

// What a cast makes of a sequence, or of an optional that holds one.
struct CastParts {
  DataType from, to;
  bool is_nested;

  size_t bytes_of(const SequencePart& part) const {
    return part.bytes / size_of(from) * size_of(to);
  }

  SequenceRoom room_for(const FlatSequence& sequence) const {
    SequenceRoom room{.slots = sequence.length()};
    for (size_t i = 0; i < sequence.length(); ++i) {
      room.part_bytes += is_nested
                             ? sizeof(SequencePart) + inner().room_for(inside(sequence)).bytes()
                             : SequencePart::footprint(bytes_of(sequence[i]));
    }
    return room;
  }

  void write(const kernels::KernelSet& kernels, const FlatSequence& sequence,
             std::byte* place) const {
    auto* const result = new (place) FlatSequence(room_for(sequence));
    for (size_t i = 0; i < sequence.length(); ++i) {
      const SequencePart& part = sequence[i];
      if (is_nested) {
        const auto bytes = static_cast<size_t>(inner().room_for(inside(sequence)).bytes());
        return inner().write(kernels, inside(sequence),
                             result->append({bytes / size_of(to)}, bytes));
      }
      void* const out = result->append(part.shape, bytes_of(part));
      const void* const in = part.elements();
      if (is_half(from)) {
        kernels.widen(half_format(from), static_cast<const uint16_t*>(in), static_cast<float*>(out),
                      part.shape.elements());
      } else {
        kernels.narrow(half_format(to), static_cast<const float*>(in), static_cast<uint16_t*>(out),
                       part.shape.elements());
      }
    }
  }

  CastParts inner() const { return {from, to, false}; }
  static const FlatSequence& inside(const FlatSequence& optional) {
    return *reinterpret_cast<const FlatSequence*>(optional[0].elements());
  }
};

void plan_cast_parts(Planning& p) {
  const Address in = p.input(0).address;
  const Container container = p.graph().values[p.node().inputs[0]].container;
  const CastParts cast{p.input(0).type, p.output_type(), container == Container::optional_sequence};
  const auto room =
      found_by_step<SequenceRoom>(p, [=](const StepContext& context, SequenceRoom& found) {
        found = cast.room_for(*context.at<FlatSequence>(in));
        return Fault{};
      });
  const Address out = output_with_room(p, room);
  p.step([=](const StepContext& context) {
    cast.write(context.kernels, *context.at<FlatSequence>(in), context.at<std::byte>(out));
  });
}

constexpr Operator operators[] = {
    {.name = "fourlane.CastParts",
     .inputs = "x:value",
     .outputs = "y:inferred",
     .types = types::floats,
     .attributes = "to:int!",
     .infer = infer_cast_parts,
     .plan = plan_cast_parts},
};

}  // namespace

FOURLANE_FAMILY(cast_parts_operators, operators)

}  // namespace fourlane
