// Packing as a node of its own, so that constant weights are packed once, by constant folding.
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void plan_pack(Planning& p) {
  const Operator* consumer = p.graph().registry->find(p.attributes().find("for")->texts[0]);
  p.set_output(0, consumer->pack(p, converted(p, p.input(0), p.output_type())));
}

// "group" is the one attribute of a consumer that its packing depends on.
constexpr Operator operators[] = {
    {.name = "fourlane.Pack",
     .engine = Engine::lite,
     .inputs = "weights:T",
     .outputs = "packed:T",
     .types = types::float32 | types::halves | types::bytes,
     .attributes = "for:string! group:int",
     .infer = same_rank,
     .plan = plan_pack},
};

}  // namespace

FOURLANE_FAMILY(pack_operators, operators)

}  // namespace fourlane
