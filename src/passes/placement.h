#pragma once

#include "plan/device.h"

namespace fourlane {

// Sets Node::on_device for each node whose primitive the device supports. The rest stay on the CPU,
// and so does the body of a loop, which cannot pause for the device.
void place_nodes(Graph& graph, Device& device);

}  // namespace fourlane
