#include "ops/taps.h"

namespace fourlane {

bool find_tap_run(const Geometry& geometry, size_t line, TapRun& run) {
  const auto& [z, y, x] = geometry.axes;
  // A position before the input wraps, and so lies past it.
  const auto position = [](const kernels::WindowAxis& axis, size_t window, size_t tap) {
    return window * axis.stride + tap * axis.dilation - axis.pad_begin;
  };
  const size_t plane = position(z, line / y.output % z.output, run.tap / x.kernel / y.kernel);
  const size_t row = position(y, line % y.output, run.tap / x.kernel % y.kernel);
  if (plane >= z.input || row >= y.input) return false;
  const size_t tap = run.tap % x.kernel;
  size_t begin = 0;
  size_t end = x.output;
  while (begin < end && position(x, begin, tap) >= x.input) ++begin;
  while (begin < end && position(x, end - 1, tap) >= x.input) --end;
  const size_t image = line / y.output / z.output;
  run.input_pixel = ((image * z.input + plane) * y.input + row) * x.input + position(x, begin, tap);
  run.output_pixel = line * x.output + begin;
  run.count = end - begin;
  return begin < end;
}

}  // namespace fourlane
