// A convolution as matrix products, whatever its type.
#pragma once

#include "ops/conv/window.h"

namespace fourlane {

// The weights of one group.
kernels::Packing filter_packing(const Shape& weights, size_t groups);

// The weights of a depthwise convolution, with the channels last. They keep their shape.
Operand packed_depthwise(Planning& p, const Operand& weights);

// One product for each group of each plane of each image.
struct WindowProducts {
  kernels::Gemm gemm;
  size_t count, groups;
  size_t planes, plane_step, image_size, group_depth;

  // `image` is channels-last, and has its padding.
  WindowProducts(Planning& p, const Geometry& geometry, const Shape& image, const Shape& weights);

  size_t group(size_t i) const { return i % groups; }
  size_t a_offset(size_t i) const {
    return i / groups / planes * image_size + i / groups % planes * plane_step +
           group(i) * group_depth;
  }
  size_t c_offset(size_t i) const {
    return i / groups * gemm.rows * gemm.c_stride + group(i) * gemm.columns;
  }
};

}  // namespace fourlane
