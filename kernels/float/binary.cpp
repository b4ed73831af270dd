#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// V8 optimizes a function only between calls, so a large array takes many calls.
constexpr size_t call_length = 8192;

void put(float* to, Floats value, size_t count) { store(to, value, count); }

void put(uint8_t* to, Mask value, size_t count) { store_narrowed(to, bits(value) & 1, count); }

template <auto Function, class Result = float>
void combine(const BinaryRows shape, const float* a, const float* b, Result* y) {
  for (size_t row = 0; row < shape.rows; ++row) {
    if (shape.a_repeats) {
      const Floats each = *a;
      for_each_vector(shape.columns, [&](size_t i, size_t count) {
        put(y + i, Function(each, load(b + i, count)), count);
      });
    } else if (shape.b_repeats) {
      const Floats each = *b;
      for_each_vector(shape.columns, [&](size_t i, size_t count) {
        put(y + i, Function(load(a + i, count), each), count);
      });
    } else {
      for_each_vector(shape.columns, [&](size_t i, size_t count) {
        put(y + i, Function(load(a + i, count), load(b + i, count)), count);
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
Mask equal(Floats a, Floats b) { return a == b; }
Mask unequal(Floats a, Floats b) { return a != b; }
Mask less(Floats a, Floats b) { return a < b; }
Mask less_or_equal(Floats a, Floats b) { return a <= b; }

auto loop_for(Comparison comparison) {
  switch (comparison) {
    case Comparison::equal: return combine<equal, uint8_t>;
    case Comparison::unequal: return combine<unequal, uint8_t>;
    case Comparison::less: return combine<less, uint8_t>;
    case Comparison::less_or_equal: return combine<less_or_equal, uint8_t>;
  }
  __builtin_unreachable();
}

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

template <class Loop, class Result>
void in_parts(Loop loop, const BinaryRows& shape, const float* a, const float* b, Result* y) {
  if (shape.columns == 0) return;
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

}  // namespace

void binary(Binary function, const BinaryRows& shape, const float* a, const float* b, float* y) {
  in_parts(loop_for(function), shape, a, b, y);
}

void compare(Comparison comparison, const BinaryRows& shape, const float* a, const float* b,
             uint8_t* y) {
  in_parts(loop_for(comparison), shape, a, b, y);
}

void where(size_t count, const uint8_t* condition, const float* a, bool a_repeats, const float* b,
           bool b_repeats, float* y) {
  for_each_vector(count, [&](size_t i, size_t n) {
    const Mask holds = to_floats(load_widened(condition + i, n)) > 0.0f;
    store(y + i, select(holds, a_repeats ? *a : load(a + i, n), b_repeats ? *b : load(b + i, n)),
          n);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
