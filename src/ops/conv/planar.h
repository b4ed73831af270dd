// Sliding windows over planar images, [batch, channels, sizes...], in float32. The vectors run
// along the rows, which suits layers that have too few channels to fill them.
//
// The input of a tile of windows is staged in scratch, with its padding. A stride splits it into
// blocks, each of every stride-th element. One tap of all the tile's windows is then one run of
// floats, even from row to row, if the results at the ends of the rows are thrown away. A
// transposed convolution has the blocks on the side of its output instead, each with taps of its
// own.
#pragma once

#include "ops/conv/window.h"

namespace fourlane {

// Where the weights lie: a matrix for each group, in panels as kernels::PackKernel makes them. Its
// rows are [tap, input] and its columns the outputs, or else they are the inputs and [tap, output].
struct PlanarWeights {
  // Null for the maximum of each window.
  Address address;
  size_t group_size = 0;
  // With 0, the first weight serves all taps.
  size_t panel_width = 0;
  bool taps_are_columns = false;
};

class PlanarWindows {
 public:
  // `inputs` and `outputs` count the channels of a group. No axis may be empty. A `pad_begin` that
  // has wrapped below 0 skips the start of its axis.
  PlanarWindows(const Planning& p, descriptor::WindowAxes axes, Sliding sliding = Sliding::forward,
                size_t inputs = 1, size_t outputs = 1);

  // Whether this beats a kernel that takes `cycles` for each group of each channels-last image.
  // That counts the transposes which either would need for the node, which has `groups` groups.
  bool is_faster(const Planning& p, size_t groups, float cycles) const;

  // The epilogue has no residual.
  void emit(Planning& p, const Operand& x, const Operand& y, const PlanarWeights& weights,
            size_t groups = 1, const descriptor::Epilogue& epilogue = {}) const;

 private:
  struct Step;

  // How the blocks lie along one axis of an image. For the tile that starts at window w, element i
  // of block b is at origin + (w + i) * step + b * distance.
  struct Blocks {
    ptrdiff_t origin;
    size_t size, step, distance, count;
    // The elements of each block.
    size_t extent;
  };
  using Side = std::array<Blocks, max_spatial_rank>;

  // Where a tap's run of input 0 starts in the staged tile, and the block of results that it adds
  // to.
  struct Route {
    size_t offset, block;
  };
  Route route_of(size_t tap) const;
  // That of input 0. Those of the other inputs follow, a panel's width apart.
  size_t first_weight(const PlanarWeights& weights, size_t tap, size_t output) const;

  descriptor::WindowAxes axes_;
  bool is_transposed_;
  size_t inputs_, outputs_, kernel_taps_;
  Side from_, to_;
  std::array<size_t, max_spatial_rank> tiles_;
  // The results that are computed for a tile, in whole runs of the kernel.
  size_t results_;
};

// Whether the graph may regroup sums, and the node is on the CPU with an input to work on.
bool may_be_planar(const Planning& p);

// With fewer in an image, most lanes of the planar kernel would be idle.
inline constexpr size_t least_planar_windows = 48;

// The cycles that the kernels for depthwise convolution and pooling take for each channel of a
// channels-last image.
float cycles_across_channels(const Geometry& geometry, size_t channels);

}  // namespace fourlane
