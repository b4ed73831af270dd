// Which taps of a sliding window lie inside the input. A tap is one position of the kernel.
#pragma once

#include "ops/conv/window.h"

namespace fourlane {

// The taps from `begin` up to `end`, along one axis.
struct TapRange {
  size_t begin, end;

  size_t size() const { return end - begin; }
};

// The taps of the window at output position `window` that lie inside the input.
TapRange taps_inside(const kernels::WindowAxis& axis, size_t window);

// How many taps of that window an average divides by. Those that overhang even the padding, as
// they can with ceil_mode, never count.
size_t averaged_taps(const kernels::WindowAxis& axis, size_t window, bool counts_padding);

// Where a tap lies in the input. A position before the input wraps around, and so lies past it.
inline size_t tap_position(const kernels::WindowAxis& axis, size_t window, size_t tap) {
  return window * axis.stride + tap * axis.dilation - axis.pad_begin;
}

// Neighbouring windows for which one tap lies inside the input. They are geometry.axes[2].stride
// pixels apart there.
struct TapRun {
  size_t tap, input_pixel, output_pixel, count;
};

// Fills in the run of `run.tap` in one line of windows, or returns false if it is empty. Lines and
// pixels count through the whole batch.
bool find_tap_run(const Geometry& geometry, size_t line, TapRun& run);

// For a tap whose run is empty: the next that may not be. The padding may be far larger than the
// input, so it must not be walked.
size_t next_tap_inside(const Geometry& geometry, size_t line, size_t tap);

// Calls visit(run) for each tap of each line of `images` images, in order within an image.
template <class Visit>
void split_tap_runs(const StepContext& context, const Geometry& geometry, size_t images,
                    size_t channels, const Visit& visit) {
  const size_t lines = geometry.axes[0].output * geometry.axes[1].output;
  const size_t taps = geometry.taps();
  context.split(images, uint64_t{lines} * geometry.axes[2].output * taps * channels,
                [&](size_t first, size_t last, size_t /*thread*/) {
                  for (size_t line = first * lines; line < last * lines; ++line) {
                    for (TapRun run{}; run.tap < taps;) {
                      const bool is_inside = find_tap_run(geometry, line, run);
                      if (is_inside) visit(run);
                      run.tap = is_inside ? run.tap + 1 : next_tap_inside(geometry, line, run.tap);
                    }
                  }
                });
}

}  // namespace fourlane
