// Conv and ConvTranspose on planar data, for layers with few channels in each group.
#pragma once

#include "ops/conv/window.h"

namespace fourlane {

// Plans the whole node and returns true, if that promises to be faster than channels-last.
// `packing` is that of one group's weights, unless they are depthwise.
bool plan_planar_convolution(Planning& p, const Geometry& geometry, Sliding sliding,
                             const kernels::Packing& packing);

}  // namespace fourlane
