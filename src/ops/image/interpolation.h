// What resizing and sampling share: a result is a weighted sum of rows.
#pragma once

#include "ops/common/wide.h"

namespace fourlane {

// Interpolation works in float32 where that holds every value of `type`, and else in float64.
DataType working_type(DataType type);
// Back from the working type. Integers are rounded to the nearest, and saturate.
Operand from_working_type(Planning& p, const Operand& y, DataType type);

// The weight of a sample at this distance.
double linear_weight(double distance);
double cubic_weight(double distance, double coefficient);

// A tensor of a working type, as rows of `width` elements.
struct RowTable {
  DataType type;
  size_t width;
  Address address;

  std::byte* row(const StepContext& context, size_t i) const {
    return context.at<std::byte>(address) + i * width * size_of(type);
  }
  // Writes the sum of weights[i] * row(first + rows[i]).
  void mix(const StepContext& context, size_t first, size_t count, const uint32_t* rows,
           const double* weights, std::byte* to) const;
};

}  // namespace fourlane
