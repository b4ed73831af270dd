#include "ops/conv/taps.h"

#include <algorithm>

namespace fourlane {
namespace {

// How many taps of a window lie before `limit`, which counts from the start of the padding.
size_t taps_before(const kernels::WindowAxis& axis, size_t window, size_t limit) {
  const size_t start = window * axis.stride;
  return limit <= start ? 0 : std::min(axis.kernel, (limit - start - 1) / axis.dilation + 1);
}

// The first tap from `tap` on that lies inside the input, or else the kernel's size.
size_t first_inside(const kernels::WindowAxis& axis, size_t window, size_t tap) {
  const TapRange inside = taps_inside(axis, window);
  const size_t first = std::max(tap, inside.begin);
  return first < inside.end ? first : axis.kernel;
}

}  // namespace

TapRange taps_inside(const kernels::WindowAxis& axis, size_t window) {
  return {taps_before(axis, window, axis.pad_begin),
          taps_before(axis, window, axis.pad_begin + axis.input)};
}

size_t averaged_taps(const kernels::WindowAxis& axis, size_t window, bool counts_padding) {
  if (!counts_padding) return taps_inside(axis, window).size();
  return taps_before(axis, window, axis.pad_begin + axis.input + axis.pad_end);
}

size_t next_tap_inside(const Geometry& geometry, size_t line, size_t tap) {
  const auto& [z, y, x] = geometry.axes;
  const size_t plane = tap / x.kernel / y.kernel;
  const size_t row = tap / x.kernel % y.kernel;
  if (const size_t next = first_inside(z, line / y.output % z.output, plane); next != plane)
    return next * y.kernel * x.kernel;
  if (const size_t next = first_inside(y, line % y.output, row); next != row)
    return (plane * y.kernel + next) * x.kernel;
  size_t column = x.kernel;
  for (size_t window = 0; window < x.output; ++window)
    column = std::min(column, first_inside(x, window, tap % x.kernel));
  return tap - tap % x.kernel + column;
}

bool find_tap_run(const Geometry& geometry, size_t line, TapRun& run) {
  const auto& [z, y, x] = geometry.axes;
  const size_t plane = tap_position(z, line / y.output % z.output, run.tap / x.kernel / y.kernel);
  const size_t row = tap_position(y, line % y.output, run.tap / x.kernel % y.kernel);
  if (plane >= z.input || row >= y.input) return false;
  const size_t tap = run.tap % x.kernel;
  size_t begin = 0;
  size_t end = x.output;
  while (begin < end && tap_position(x, begin, tap) >= x.input) ++begin;
  while (begin < end && tap_position(x, end - 1, tap) >= x.input) --end;
  const size_t image = line / y.output / z.output;
  run.input_pixel =
      ((image * z.input + plane) * y.input + row) * x.input + tap_position(x, begin, tap);
  run.output_pixel = line * x.output + begin;
  run.count = end - begin;
  return begin < end;
}

}  // namespace fourlane
