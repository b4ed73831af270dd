#include "ops/common/wide.h"

#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/map.h"

namespace fourlane {
namespace {

template <class Element>
void load_as(const std::byte* from, ptrdiff_t stride, size_t count, Wide* to) {
  const auto* elements = reinterpret_cast<const Element*>(from);
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(count); ++i) {
    if constexpr (std::is_floating_point_v<Element>) {
      to[i].real = elements[i * stride];
    } else {
      to[i].bits = static_cast<uint64_t>(static_cast<int64_t>(elements[i * stride]));
    }
  }
}

template <class Real>
void store_reals(Domain domain, const Wide* from, size_t count, std::byte* to) {
  for (size_t i = 0; i < count; ++i) {
    reinterpret_cast<Real*>(to)[i] = domain == Domain::real ? static_cast<Real>(from[i].real)
                                     : domain == Domain::signed_integer
                                         ? static_cast<Real>(from[i].integer())
                                         : static_cast<Real>(from[i].bits);
  }
}

// Types under 32 bits wrap from 32, as they do in other engines.
uint64_t truncated(double real, DataType type) {
  if (std::isnan(real)) return 0;
  if (type == DataType::uint64 && real >= 0) {
    return real >= 0x1p64 ? UINT64_MAX : static_cast<uint64_t>(real);
  }
  if (size_of(type) < 8) {
    real = std::clamp<double>(real, INT32_MIN, type == DataType::uint32 ? UINT32_MAX : INT32_MAX);
  }
  if (real >= 0x1p63) return INT64_MAX;
  return static_cast<uint64_t>(static_cast<int64_t>(std::max(real, -0x1p63)));
}

}  // namespace

Domain domain_of(DataType type) {
  if (is_floating(type)) return Domain::real;
  return is_signed_integer(type) ? Domain::signed_integer : Domain::unsigned_integer;
}

void load_wide(DataType type, const std::byte* from, ptrdiff_t stride, size_t count, Wide* to) {
  switch (type) {
    case DataType::float32: return load_as<float>(from, stride, count, to);
    case DataType::float64: return load_as<double>(from, stride, count, to);
    case DataType::int8: return load_as<int8_t>(from, stride, count, to);
    case DataType::int16: return load_as<int16_t>(from, stride, count, to);
    case DataType::int32: return load_as<int32_t>(from, stride, count, to);
    default:
      return by_width(size_of(type),
                      [&]<class Element>(Element) { load_as<Element>(from, stride, count, to); });
  }
}

void store_wide(Domain domain, const Wide* from, size_t count, DataType type, std::byte* to) {
  if (type == DataType::float32) return store_reals<float>(domain, from, count, to);
  if (type == DataType::float64) return store_reals<double>(domain, from, count, to);
  const bool is_real = domain == Domain::real;
  if (type == DataType::boolean) {
    for (size_t i = 0; i < count; ++i) {
      to[i] = static_cast<std::byte>(is_real ? from[i].real != 0 : from[i].bits != 0);
    }
    return;
  }
  by_width(size_of(type), [&]<class Element>(Element) {
    for (size_t i = 0; i < count; ++i) {
      reinterpret_cast<Element*>(to)[i] =
          static_cast<Element>(is_real ? truncated(from[i].real, type) : from[i].bits);
    }
  });
}

Wide wide_contents(Planning& p, size_t i, size_t index) {
  const DataType type = p.input(i).type;
  const std::byte* const element = p.contents(i) + index * size_of(type);
  Wide value{};
  if (is_half(type)) {
    float widened = 0;
    p.kernels().widen(half_format(type), reinterpret_cast<const uint16_t*>(element), &widened, 1);
    value.real = widened;
  } else {
    load_wide(type, element, 1, 1, &value);
  }
  return value;
}

void check_scalar(const Planning& p, size_t i, const char* what) {
  if (p.input(i) && p.input(i).elements() != 1) {
    fail(ErrorCode::bad_shape, "{} must be one value, but has {}", what, p.input(i).elements());
  }
}

int64_t scalar_integer(Planning& p, size_t i, const char* what, int64_t fallback) {
  if (!p.input(i)) return fallback;
  check_scalar(p, i, what);
  const Wide value = wide_contents(p, i);
  if (!is_floating(p.input(i).type)) return value.integer();
  return static_cast<int64_t>(truncated(value.real, DataType::int64));
}

Operand scalar(Planning& p, double value, DataType type) {
  auto* const place = p.table<std::byte>(sizeof(Wide));
  const Wide wide{.real = value};
  store_wide(Domain::real, &wide, 1, type, place);
  return {type, {}, Address::of(place)};
}

double to_real(Domain domain, Wide value) {
  if (domain == Domain::real) return value.real;
  return domain == Domain::signed_integer ? static_cast<double>(value.integer())
                                          : static_cast<double>(value.bits);
}

bool is_less(Domain domain, Wide a, Wide b) {
  if (domain == Domain::real) return a.real < b.real;
  return domain == Domain::signed_integer ? a.integer() < b.integer() : a.bits < b.bits;
}

bool offload_pointwise(Planning& p, Pointwise function, const Operand& y, const Operand& a,
                       const Operand& b, const Operand& c) {
  return p.offload(descriptor::Pointwise{function, a, b, c, y});
}

void emit_where(Planning& p, const Operand& condition, const Operand& yes, const Operand& no,
                const Operand& y) {
  if (offload_pointwise(p, Pointwise::where, y, condition, yes, no)) return;
  emit_map(p, {element_loops::where(size_of(y.type))}, y, condition, yes, no);
}

Operand converted(Planning& p, const Operand& x, DataType type) {
  if (x.type == type) return x;
  const size_t count = x.elements();
  if (is_nibble(x.type)) {
    const Operand bytes =
        p.scratch(x.type == DataType::int4 ? DataType::int8 : DataType::uint8, x.shape);
    const PackedIntegers nibbles(x);
    const Address out = bytes.address;
    p.step([=](const StepContext& context) {
      for (size_t i = 0; i < count; ++i)
        context.at<uint8_t>(out)[i] = static_cast<uint8_t>(nibbles.at(context, i));
    });
    return converted(p, bytes, type);
  }
  const Operand y = p.scratch(type, x.shape);
  if (offload_pointwise(p, Pointwise::cast, y, x)) return y;
  if (type == DataType::boolean) {
    const DataType compared = is_half(x.type) ? DataType::float32 : x.type;
    ElementLoop* const loop =
        element_loops::compare(kernels::Comparison::unequal, loop_type(compared));
    emit_map(p, {.loop = loop, .takes = compared}, y, x, zero(compared));
  } else {
    emit_map(p, {}, y, x);
  }
  return y;
}

}  // namespace fourlane
