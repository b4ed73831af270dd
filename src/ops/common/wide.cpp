#include "ops/common/wide.h"

#include <algorithm>
#include <bit>
#include <cmath>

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

// With an inexact result rounded to odd, a second rounding to a half float is still right.
float rounded_to_odd(double real) {
  const auto nearest = static_cast<float>(real);
  auto bits = std::bit_cast<uint32_t>(nearest);
  if (nearest == real || std::isnan(real) || (bits & 1) != 0) return nearest;
  bits += std::fabs(nearest) < std::fabs(real) ? 1 : -1;
  return std::bit_cast<float>(bits);
}

void convert(const kernels::KernelSet& kernels, DataType from_type, const std::byte* from,
             DataType to_type, std::byte* to, size_t count) {
  if (is_half(from_type) && to_type == DataType::float32) {
    return kernels.widen(half_format(from_type), reinterpret_cast<const uint16_t*>(from),
                         reinterpret_cast<float*>(to), count);
  }
  if (from_type == DataType::float32 && is_half(to_type)) {
    return kernels.narrow(half_format(to_type), reinterpret_cast<const float*>(from),
                          reinterpret_cast<uint16_t*>(to), count);
  }
  Wide wide[wide_run];
  float floats[wide_run];
  auto* const float_bytes = reinterpret_cast<std::byte*>(floats);
  for (size_t first = 0; first < count; first += wide_run) {
    const size_t run = std::min(wide_run, count - first);
    const std::byte* in = from + first * size_of(from_type);
    std::byte* out = to + first * size_of(to_type);
    if (is_half(from_type)) {
      convert(kernels, from_type, in, DataType::float32, float_bytes, run);
      load_wide(DataType::float32, float_bytes, 1, run, wide);
    } else {
      load_wide(from_type, in, 1, run, wide);
    }
    const Domain domain = domain_of(from_type);
    if (is_half(to_type)) {
      for (size_t i = 0; i < run; ++i) floats[i] = rounded_to_odd(to_real(domain, wide[i]));
      convert(kernels, DataType::float32, float_bytes, to_type, out, run);
    } else {
      store_wide(domain, wide, run, to_type, out);
    }
  }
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
    convert(p.kernels(), type, element, DataType::float64, reinterpret_cast<std::byte*>(&value), 1);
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
  int64_t value = 0;
  convert(p.kernels(), p.input(i).type, p.contents(i), DataType::int64,
          reinterpret_cast<std::byte*>(&value), 1);
  return value;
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

void emit_wide(Planning& p, WideFunction* function, const Operand& a, const Operand& b,
               const Operand& y) {
  const LoopNest nest = make_nest(p, y.shape,
                                  {broadcast_strides(a.shape, y.shape),
                                   broadcast_strides(b.shape, y.shape), strides_of(y.shape)});
  const std::array types{a.type, b.type, y.type};
  const std::array addresses{a.address, b.address, y.address};
  p.step({a.address, b.address, y.address}, [=](const StepContext& context) {
    const Loop& columns = nest.columns();
    const Domain result_domain =
        types[2] == DataType::boolean ? Domain::unsigned_integer : domain_of(types[0]);
    Fault fault;
    for_each_row(nest, [&](const Offsets& at) {
      for (size_t first = 0; first < columns.extent && fault.pattern == nullptr;
           first += wide_run) {
        const auto place = [&](size_t k) {
          return context.at<std::byte>(addresses[k]) +
                 (at[k] + first * columns.strides[k]) * size_of(types[k]);
        };
        const size_t run = std::min(wide_run, columns.extent - first);
        Wide operands[2][wide_run];
        for (size_t k = 0; k < 2; ++k) {
          load_wide(types[k], place(k), columns.strides[k], run, operands[k]);
        }
        fault = function(domain_of(types[0]), domain_of(types[1]), operands[0], operands[1], run);
        store_wide(result_domain, operands[0], run, types[2], place(2));
      }
    });
    return fault;
  });
}

bool offload_pointwise(Planning& p, Pointwise function, const Operand& y, const Operand& a,
                       const Operand& b, const Operand& c) {
  return p.offload(descriptor::Pointwise{function, a, b, c, y});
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
  const DataType from_type = x.type;
  const Address in = x.address;
  const Address out = y.address;
  p.step({.reads = in, .writes = out}, [=](const StepContext& context) {
    convert(context.kernels, from_type, context.at<std::byte>(in), type, context.at<std::byte>(out),
            count);
  });
  return y;
}

}  // namespace fourlane
