// The vector loops and their driver, against plain code that works on one element at a time.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "ops/common/wide.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

using enum DataType;
using Tensors = std::vector<Tensor>;

constexpr DataType numbers[] = {float32, float64, int8,   uint8, int16,
                                uint16,  int32,   uint32, int64, uint64};

Wide element(const Tensor& x, size_t i) {
  Wide value{};
  load_wide(x.type(), x.data() + i * size_of(x.type()), 1, 1, &value);
  return value;
}

void set_element(const Tensor& x, size_t i, Domain domain, Wide value) {
  store_wide(domain, &value, 1, x.type(), x.data() + i * size_of(x.type()));
}

Tensor tensor_of(DataType type, const Doubles& values) {
  const Tensor x(type, {values.size()});
  for (size_t i = 0; i < values.size(); ++i) set_element(x, i, Domain::real, {.real = values[i]});
  return x;
}

// A mix of small values, random bits, and powers of two with their neighbours. Floats also get
// zeros, infinities and NaN.
Tensor mixed(DataType type, const Shape& shape, uint32_t seed) {
  const Tensor x(type, shape);
  const std::vector<uint8_t> bytes = random_bytes(12 * shape.elements(), seed);
  std::copy_n(bytes.begin(), shape.elements() * size_of(type),
              reinterpret_cast<uint8_t*>(x.data()));
  for (size_t i = 0; i < shape.elements(); ++i) {
    const uint8_t* const dice = &bytes[8 * shape.elements() + 4 * i];
    const int kind = type == boolean ? 2 : dice[0] % 5;
    const int sign = dice[1] % 2 == 0 ? 1 : -1;
    const uint64_t edge = (uint64_t{1} << dice[2] % 64) + dice[3] % 3 - 1;
    const uint64_t whole = kind == 1 ? edge : dice[2] % (type == boolean ? 2 : 9);
    if (kind > 0) set_element(x, i, Domain::signed_integer, {whole * sign});
    constexpr double specials[] = {0, infinity, not_a_number, 0.5};
    const double real = dice[3] < 64 ? specials[dice[3] % 4] : dice[2] / 7.0;
    if (kind == 4 && is_floating(type)) set_element(x, i, Domain::real, {.real = sign * real});
  }
  return x;
}

// The inputs are a, b and c.
Tensor result_of(const std::string& nodes, const Tensors& inputs) {
  std::string text;
  for (size_t k = 0; k < inputs.size(); ++k)
    text += std::string("input ") + "abc"[k] + " " + name_of(inputs[k].type()) + "[0] as any; ";
  Session session(load_text(text + nodes));
  for (size_t k = 0; k < inputs.size(); ++k) session.set_input(k, inputs[k].view());
  session.run();
  return Tensor(session.output(0));
}

// The element of `x` that broadcasts to element `i` of `shape`.
Wide beside(const Tensor& x, const Shape& shape, size_t i) {
  const Strides strides = broadcast_strides(x.shape(), shape);
  size_t offset = 0;
  for (size_t axis = shape.rank(); axis-- > 0; i /= shape[axis])
    offset += i % shape[axis] * strides[axis];
  return element(x, offset);
}

// How many last places of `type` lie between them. Zeros, infinities and NaN must match.
double ulps_between(double actual, double exact, DataType type) {
  const double rounded = type == float32 ? static_cast<float>(exact) : exact;
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) == std::isnan(actual) ? 0 : infinity;
  if (std::signbit(actual) != std::signbit(exact)) return infinity;
  if (exact == 0 || std::isinf(rounded)) return actual == rounded ? 0 : infinity;
  const int last_place = type == float32 ? std::max(std::ilogb(exact), -126) - 23
                                         : std::max(std::ilogb(exact), -1022) - 52;
  return std::ldexp(std::fabs(actual - exact), -last_place);
}

// It gives a value in the domain of the result.
using Plain = std::function<Wide(Wide a, Wide b, Wide c)>;

void check(const std::string& nodes, const Tensors& inputs, const Plain& plain, double ulps = 0.5) {
  const Tensor y = result_of(nodes, inputs);
  const Tensor expected(y.type(), {});
  for (size_t i = 0; i < y.shape().elements(); ++i) {
    Wide given[3] = {};
    for (size_t k = 0; k < inputs.size(); ++k) given[k] = beside(inputs[k], y.shape(), i);
    const Wide exact = plain(given[0], given[1], given[2]);
    const Wide actual = element(y, i);
    set_element(expected, 0, domain_of(y.type()), exact);
    if (is_floating(y.type()) ? ulps_between(actual.real, exact.real, y.type()) <=
                                    (y.type() == float64 ? std::floor(ulps) : ulps)
                              : actual.bits == element(expected, 0).bits)
      continue;
    const auto shown = [&](size_t k) {
      return k < inputs.size() ? to_real(domain_of(inputs[k].type()), given[k]) : 0;
    };
    FAIL_CHECK(nodes, " on ", std::string(name_of(inputs[0].type())), " ", shown(0), ", ", shown(1),
               " gives ", to_real(domain_of(y.type()), actual), " at ", i);
    return;
  }
}

// -1, 0 or 1, or 2 where either is NaN.
int order_of(Domain domain, Wide a, Wide b) {
  if (is_less(domain, a, b)) return -1;
  if (is_less(domain, b, a)) return 1;
  return domain != Domain::real || a.real == b.real ? 0 : 2;
}

// The larger for a `side` of 1, and the smaller for -1.
Wide extreme(Domain domain, Wide a, Wide b, int side) {
  return order_of(domain, b, a) == side || order_of(domain, b, b) == 2 ? b : a;
}

TEST_CASE("arithmetic, bounds and signs are exact in every type") {
  for (const DataType type : numbers) {
    const Domain domain = domain_of(type);
    const bool is_real = is_floating(type);
    const Tensors two{mixed(type, {1003}, 1), mixed(type, {1003}, 2)};
    const auto times = [&](Wide a, Wide b, Wide) {
      return is_real ? Wide{.real = a.real * b.real} : Wide{a.bits * b.bits};
    };
    const auto negated = [&](Wide a, Wide, Wide) {
      return is_real ? Wide{.real = -a.real} : Wide{0 - a.bits};
    };
    check("Add a b", two, [&](Wide a, Wide b, Wide) {
      return is_real ? Wide{.real = a.real + b.real} : Wide{a.bits + b.bits};
    });
    check("Sub a b", two, [&](Wide a, Wide b, Wide) {
      return is_real ? Wide{.real = a.real - b.real} : Wide{a.bits - b.bits};
    });
    check("Mul a b", two, times);
    check("PRelu a b", two,
          [&](Wide a, Wide b, Wide c) { return is_less(domain, a, {}) ? times(a, b, c) : a; });
    // Which of two zeros a float32 kernel keeps is left to the processor.
    if (type != float32) {
      check("Max a b", two, [&](Wide a, Wide b, Wide) { return extreme(domain, a, b, 1); });
      check("Min a b", two, [&](Wide a, Wide b, Wide) { return extreme(domain, a, b, -1); });
    }
    for (uint32_t seed = 0; seed < 8; ++seed) {
      check(
          "Clip a b c", {two[0], mixed(type, {}, seed), mixed(type, {}, seed + 8)},
          [&](Wide a, Wide b, Wide c) { return extreme(domain, extreme(domain, a, b, 1), c, -1); });
    }
    check("Neg a", {two[0]}, negated);
    check("Abs a", {two[0]}, [&](Wide a, Wide b, Wide c) {
      if (is_real) return Wide{.real = std::fabs(a.real)};
      return is_less(domain, a, {}) ? negated(a, b, c) : a;
    });
    check("Sign a", {two[0]}, [&](Wide a, Wide, Wide) {
      const int order = order_of(domain, a, {});
      if (order % 2 == 0) return a;
      return is_real ? Wide{.real = 1.0 * order} : Wide{static_cast<uint64_t>(order)};
    });
  }
}

TEST_CASE("comparisons and Where are exact in every type") {
  for (const DataType type : numbers) {
    const Tensors two{mixed(type, {1003}, 1), mixed(type, {1003}, 2)};
    const auto holds = [&](int least, int most) -> Plain {
      return [=](Wide a, Wide b, Wide) {
        const int order = order_of(domain_of(type), a, b);
        return Wide{order >= least && order <= most};
      };
    };
    check("Equal a b", two, holds(0, 0));
    check("Less a b", two, holds(-1, -1));
    check("GreaterOrEqual a b", two, holds(0, 1));
    check("Where a b c", {mixed(boolean, {1003}, 3), two[0], two[1]},
          [](Wide a, Wide b, Wide c) { return a.bits != 0 ? b : c; });
  }
}

TEST_CASE("operations on bits are exact in every width") {
  for (const DataType type : {uint8, uint16, uint32, uint64}) {
    for (uint32_t seed = 0; seed < 8; ++seed) {
      const Tensors two{mixed(type, {203}, 9), mixed(type, {seed == 0 ? 203u : 1u}, seed)};
      check("BitShift a b direction=LEFT", two,
            [](Wide a, Wide b, Wide) { return Wide{b.bits < 64 ? a.bits << b.bits : 0}; });
      check("BitShift a b direction=RIGHT", two,
            [](Wide a, Wide b, Wide) { return Wide{b.bits < 64 ? a.bits >> b.bits : 0}; });
      if (seed > 0) continue;
      check("BitwiseAnd a b", two, [](Wide a, Wide b, Wide) { return Wide{a.bits & b.bits}; });
      check("BitwiseOr a b", two, [](Wide a, Wide b, Wide) { return Wide{a.bits | b.bits}; });
      check("BitwiseXor a b", two, [](Wide a, Wide b, Wide) { return Wide{a.bits ^ b.bits}; });
    }
  }
}

TEST_CASE("quotients and remainders are exact in every type") {
  for (const DataType type : numbers) {
    const Domain domain = domain_of(type);
    const Tensors two{mixed(type, {4003}, 1), mixed(type, {4003}, 2)};
    for (size_t i = 0; i < 4003 && !is_floating(type); ++i) {
      if (element(two[1], i).bits == 0) set_element(two[1], i, domain, {7});
    }
    const auto remainder = [&](Wide a, Wide b, Wide) {
      if (domain == Domain::real) return Wide{.real = std::fmod(a.real, b.real)};
      if (domain == Domain::unsigned_integer) return Wide{a.bits % b.bits};
      return Wide{b.integer() == -1 ? 0 : static_cast<uint64_t>(a.integer() % b.integer())};
    };
    check("Div a b", two, [&](Wide a, Wide b, Wide) {
      if (domain == Domain::real) return Wide{.real = a.real / b.real};
      if (domain == Domain::unsigned_integer) return Wide{a.bits / b.bits};
      return Wide{b.integer() == -1 ? 0 - a.bits : a.integer() / b.integer()};
    });
    check("Mod a b fmod=1", two, remainder);
    check("Mod a b", two, [&](Wide a, Wide b, Wide c) {
      const Wide rest = remainder(a, b, c);
      if (order_of(domain, rest, {}) * order_of(domain, b, {}) != -1) return rest;
      return domain == Domain::real ? Wide{.real = rest.real + b.real} : Wide{rest.bits + b.bits};
    });
  }
}

TEST_CASE("a zero is found anywhere among the divisors") {
  for (const size_t position : {0, 2047, 2050}) {
    Doubles divisors(2051, 3);
    divisors[position] = 0;
    const Tensor x = tensor_of(int16, divisors);
    check_mentions(error_of([&] { result_of("Div a b", {x, x}); }), "divided by zero");
  }
}

TEST_CASE("every type is cast to every other") {
  std::vector<DataType> types(std::begin(numbers), std::end(numbers));
  types.push_back(boolean);
  for (const DataType from : types) {
    const Tensor x = mixed(from, {1043}, 1);
    for (const DataType to : types) {
      const Tensor cast(to, {});
      check("Cast a to=" + std::to_string(static_cast<int>(to)), {x}, [&](Wide a, Wide, Wide) {
        set_element(cast, 0, domain_of(from), a);
        return element(cast, 0);
      });
    }
  }
}

TEST_CASE("operands broadcast across strips and tails, whatever their rows") {
  const Shape pairs[][2] = {{{1}, {1}},
                            {{15}, {}},
                            {{16}, {16}},
                            {{}, {17}},
                            {{8209}, {1}},
                            {{2801, 3}, {3}},
                            {{2801, 3}, {2801, 1}},
                            {{70, 1, 2}, {67, 2}},
                            {{61, 1}, {151}},
                            {{2, 1}, {8301}},
                            {{9, 31}, {31}},
                            {{9, 32}, {9, 1}},
                            {{3, 1}, {4}},
                            {{5, 1, 7, 1, 3}, {9, 1, 11, 1}}};
  for (const DataType type : {uint8, int16, float32, int64}) {
    for (const auto& [left, right] : pairs) {
      const Tensors two{mixed(type, left, 1), mixed(type, right, 2)};
      check("Sub a b", two, [&](Wide a, Wide b, Wide) {
        return type == float32 ? Wide{.real = a.real - b.real} : Wide{a.bits - b.bits};
      });
      check("Where a b c", {mixed(boolean, right, 3), two[0], two[1]},
            [](Wide a, Wide b, Wide c) { return a.bits != 0 ? b : c; });
    }
  }
}

// Every magnitude, densely where the functions bend, and both sides of each end of a formula.
Tensor whole_range(DataType type) {
  Doubles values = to_doubles(random_floats(1500, 1, -1, 1));
  for (const float each : random_floats(1500, 2, -3, 3)) values.push_back(each * each * each / 0.7);
  for (const float each : random_floats(1000, 3, -750, 750)) values.push_back(each / 0.999);
  for (const float each : random_floats(1000, 4, -1075, 1024))
    values.push_back(std::exp2(type == float32 ? each / 7.2 : each) * (values.size() % 2 ? 1 : -1));
  for (double turns = 1; turns < 1e7; turns = std::ceil(turns * 1.02))
    values.push_back(turns * std::numbers::pi / 2);
  for (const double edge : {0.0, DBL_MIN, 1e-9, 1.0, 354.0, 708.0, 709.78, 710.4, 1.6e6, 3.2e6,
                            1e150, DBL_MAX, double{infinity}, double{not_a_number}}) {
    for (const double near : {std::nextafter(edge, 0.0), edge, std::nextafter(edge, DBL_MAX)})
      values.insert(values.end(), {near, -near});
  }
  return tensor_of(type, values);
}

TEST_CASE("elementary functions keep their error bounds over the whole range") {
  const std::pair<const char*, double (*)(double)> functions[] = {
      {"Sin", std::sin},
      {"Cos", std::cos},
      {"Tan", std::tan},
      {"Asin", std::asin},
      {"Acos", std::acos},
      {"Atan", std::atan},
      {"Sinh", std::sinh},
      {"Cosh", std::cosh},
      {"Asinh", std::asinh},
      {"Acosh", std::acosh},
      {"Atanh", std::atanh},
      {"Floor", std::floor},
      {"Ceil", std::ceil},
      {"Sqrt", std::sqrt},
      {"Round", std::nearbyint},
      // The float32 kernels of these four have bounds of their own.
      {"Exp", std::exp},
      {"Log", std::log},
      {"Tanh", std::tanh},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }}};
  for (const DataType type : {float32, float64}) {
    const Tensor x = whole_range(type);
    const size_t count = std::size(functions) - (type == float32 ? 4 : 0);
    for (const auto& function : std::span(functions, count)) {
      check(
          std::string(function.first) + " a", {x},
          [&](Wide a, Wide, Wide) { return Wide{.real = function.second(a.real)}; },
          type == float32 ? 0.51 : 4);
    }
  }
}

TEST_CASE("a real power keeps its error bound, and the special values of C") {
  const auto power = [](Wide a, Wide b, Wide) { return Wide{.real = std::pow(a.real, b.real)}; };
  for (const DataType type : {float32, float64}) {
    const double ulps = type == float32 ? 0.51 : 3;
    const Tensor bases = mixed(type, {211, 1}, 1);
    check("Pow a b", {bases, mixed(type, {101}, 2)}, power, ulps);
    const Tensor x = whole_range(type);
    for (const double exponent :
         {-8.0, -1.5, -1.0, -0.5, 0.0, 0.25, 0.5, 1.5, 2.0, 4.0, 7.5, 9.0}) {
      check(
          std::string("Pow a ") + name_of(type) + "[]:" + std::to_string(exponent), {x},
          [&](Wide a, Wide, Wide c) { return power(a, {.real = exponent}, c); }, ulps);
    }
    for (const double base : {1.0000001, 1.41, 10000.0})
      check("Pow a b", {tensor_of(type, {base}), x}, power, ulps);
  }
}

TEST_CASE("whole powers and roots are exact, so that they can be cut to integers") {
  Doubles bases, exponents, powers;
  for (int base = 2; base < 300; ++base) {
    double power = base;
    for (int exponent = 1; power < 0x1p53; ++exponent, power *= base) {
      const double root = exponent == 2 || exponent == 4 ? exponent : 1;
      bases.insert(bases.end(), {1.0 * base, power});
      exponents.insert(exponents.end(), {1.0 * exponent, 1 / root});
      powers.insert(powers.end(), {power, root > 1 ? base : power});
    }
  }
  const Tensor y = result_of("Pow a b", {tensor_of(int64, bases), tensor_of(float64, exponents)});
  CHECK(std::ranges::equal(y.elements<int64_t>(), tensor_of(int64, powers).elements<int64_t>()));
}

TEST_CASE("a power of integers wraps, and one of mixed types is computed in float64") {
  for (const DataType type : {int8, int32, int64, uint64}) {
    const Domain domain = domain_of(type);
    const Tensor x = mixed(type, {203}, 1);
    const Tensor cut(int64, {});
    const auto real_power = [&](Wide a, double exponent) {
      set_element(cut, 0, Domain::real, {.real = std::pow(to_real(domain, a), exponent)});
      return element(cut, 0);
    };
    for (const int exponent : {-3, -2, 0, 1, 2, 3, 13}) {
      check("Pow a " + std::to_string(exponent), {x}, [&](Wide a, Wide, Wide) {
        Wide product{1};
        for (int k = 0; k < exponent; ++k) product.bits *= a.bits;
        return exponent < 0 ? real_power(a, exponent) : product;
      });
    }
    for (const double exponent : {-1.0, 0.25, 0.5, double{infinity}, double{not_a_number}}) {
      check("Pow a b", {x, tensor_of(float32, {exponent})},
            [&](Wide a, Wide b, Wide) { return real_power(a, b.real); });
    }
  }
  check_gives("Pow [-1.0,-1] [16777217,16777218]", "float32[2]:-1,1");
}

}  // namespace
}  // namespace fourlane::test
