#include "tests/support/plain_operands.h"

#include <algorithm>
#include <cmath>

#include "kernels/kernels.h"

namespace fourlane::test {
namespace {

// Calls body(Element{}), with uint16_t for half floats.
template <class Body>
void by_type(DataType type, Body body) {
  switch (type) {
    case DataType::float32: return body(float{});
    case DataType::float64: return body(double{});
    case DataType::int8: return body(int8_t{});
    case DataType::int16: return body(int16_t{});
    case DataType::int32: return body(int32_t{});
    case DataType::int64: return body(int64_t{});
    case DataType::uint32: return body(uint32_t{});
    default: return size_of(type) == 1 ? body(uint8_t{}) : body(uint16_t{});
  }
}

double read(DataType type, const std::byte* first, ptrdiff_t i) {
  double value = 0;
  by_type(type, [&]<class Element>(Element) {
    value = static_cast<double>(reinterpret_cast<const Element*>(first)[i]);
  });
  if (!is_half(type)) return value;
  const auto bits = static_cast<uint16_t>(value);
  float wide = 0;
  kernels::supported_sets().back()->widen(half_format(type), &bits, &wide, 1);
  return wide;
}

void write(double value, DataType type, std::byte* first, ptrdiff_t i) {
  if (is_half(type)) {
    const auto wide = static_cast<float>(value);
    return kernels::supported_sets().back()->narrow(half_format(type), &wide,
                                                    reinterpret_cast<uint16_t*>(first) + i, 1);
  }
  by_type(type, [&]<class Element>(Element) {
    reinterpret_cast<Element*>(first)[i] = is_floating(type)
                                               ? static_cast<Element>(value)
                                               : static_cast<Element>(static_cast<int64_t>(value));
  });
}

}  // namespace

ptrdiff_t offset_in(const Shape& own, const Strides& strides, const Shape& shape, size_t i) {
  ptrdiff_t offset = 0;
  for (size_t back = 1; back <= std::min(own.rank(), shape.rank()); ++back) {
    const size_t size = shape[shape.rank() - back];
    if (own[own.rank() - back] != 1)
      offset += static_cast<ptrdiff_t>(i % size) * strides[own.rank() - back];
    i /= size;
  }
  return offset;
}

size_t index_in(const Shape& own, const Shape& shape, size_t i) {
  Strides strides{};
  for (size_t axis = 0; axis < own.rank(); ++axis)
    strides[axis] = static_cast<ptrdiff_t>(own.elements(axis + 1, own.rank()));
  return offset_in(own, strides, shape, i);
}

double saturated(double value, DataType type) {
  if (is_floating(type)) return value;
  const double levels = std::pow(256, size_of(type));
  const double lowest = is_signed_integer(type) ? -levels / 2 : 0;
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), lowest, lowest + levels - 1);
}

Doubles PlainOperands::load(const Operand& x) const {
  Doubles values(places_.contains(&x) ? x.elements() : 0);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = read(x.type, at<std::byte>(x), static_cast<ptrdiff_t>(i));
  return values;
}

Doubles PlainOperands::load(const View& view) const {
  Doubles values(view.shape.elements());
  const std::byte* const first = values.empty() ? nullptr : at<std::byte>(view.tensor);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = read(view.tensor.type, first, offset_in(view.shape, view.strides, view.shape, i));
  return values;
}

Doubles PlainOperands::broadcast(const Operand& x, const Shape& shape) const {
  Doubles own = load(x);
  if (own.size() == shape.elements()) return own;
  Doubles values(shape.elements());
  for (size_t i = 0; i < values.size() && x; ++i) values[i] = own[index_in(x.shape, shape, i)];
  return values;
}

void PlainOperands::store(const Doubles& values, const Operand& y) const {
  std::byte* const first = places_.contains(&y) ? at<std::byte>(y) : nullptr;
  for (size_t i = 0; i < values.size() && first != nullptr; ++i)
    write(values[i], y.type, first, static_cast<ptrdiff_t>(i));
}

void PlainOperands::store(const Doubles& values, const View& y) const {
  for (size_t i = 0; i < values.size(); ++i)
    write(values[i], y.tensor.type, at<std::byte>(y.tensor),
          offset_in(y.shape, y.strides, y.shape, i));
}

}  // namespace fourlane::test
