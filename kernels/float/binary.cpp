#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// V8 optimizes a function only between calls, so a large array takes many calls.
constexpr size_t call_length = 8192;

template <auto Function>
void combine(const BinaryRows shape, const float* a, const float* b, float* y) {
  for (size_t row = 0; row < shape.rows; ++row) {
    if (shape.a_repeats) {
      const Floats each = *a;
      for_each_vector(shape.columns, [&](size_t i, size_t count) {
        store(y + i, Function(each, load(b + i, count)), count);
      });
    } else if (shape.b_repeats) {
      const Floats each = *b;
      for_each_vector(shape.columns, [&](size_t i, size_t count) {
        store(y + i, Function(load(a + i, count), each), count);
      });
    } else {
      for_each_vector(shape.columns, [&](size_t i, size_t count) {
        store(y + i, Function(load(a + i, count), load(b + i, count)), count);
      });
    }
    a += shape.a_row_stride;
    b += shape.b_row_stride;
    y += shape.y_row_stride;
  }
}

Floats add(Floats a, Floats b) { return a + b; }
Floats subtract(Floats a, Floats b) { return a - b; }
Floats multiply(Floats a, Floats b) { return a * b; }
Floats divide(Floats a, Floats b) { return a / b; }
Floats prelu(Floats x, Floats slope) { return select(x < 0.0f, x * slope, x); }

auto loop_for(Binary function) {
  switch (function) {
    case Binary::add: return combine<add>;
    case Binary::subtract: return combine<subtract>;
    case Binary::multiply: return combine<multiply>;
    case Binary::divide: return combine<divide>;
    case Binary::max: return combine<max_or_nan>;
    case Binary::min: return combine<min_or_nan>;
    case Binary::prelu: return combine<prelu>;
  }
  __builtin_unreachable();
}

}  // namespace

void binary(Binary function, const BinaryRows& shape, const float* a, const float* b, float* y) {
  if (shape.columns == 0) return;
  const auto loop = loop_for(function);
  const size_t call_rows = std::max<size_t>(1, call_length / shape.columns);
  BinaryRows part = shape;
  for (size_t row = 0; row < shape.rows; row += call_rows) {
    part.rows = std::min(call_rows, shape.rows - row);
    for (size_t column = 0; column < shape.columns; column += call_length) {
      part.columns = std::min(call_length, shape.columns - column);
      loop(part, a + row * shape.a_row_stride + (shape.a_repeats ? 0 : column),
           b + row * shape.b_row_stride + (shape.b_repeats ? 0 : column),
           y + row * shape.y_row_stride + column);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
