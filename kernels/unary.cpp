#include "kernels/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// V8 optimizes a function only between calls, so a long array takes many calls.
constexpr size_t call_length = 4096;

// `count` is a multiple of `lanes`.
using WholeVectors = void(float alpha, float beta, const float* x, float* y, size_t count);

template <auto Function>
void map(float alpha, float beta, const float* x, float* y, size_t count) {
  for (const float* end = x + count; x != end; x += lanes, y += lanes) {
    if constexpr (requires { Function(load(x)); }) {
      store(y, Function(load(x)));
    } else {
      store(y, Function(load(x), alpha, beta));
    }
  }
}

Floats negate(Floats x) { return -x; }
Floats sign(Floats x) { return select(abs(x) > 0.0f, with_sign_of(1.0f, x), x); }
Floats ceil(Floats x) { return -floor(-x); }
Floats square(Floats x) { return x * x; }
Floats reciprocal(Floats x) { return 1.0f / x; }
Floats gelu(Floats x) { return x * normal_cdf(x); }
Floats hard_swish(Floats x) { return x * (clamp(x + 3.0f, 0.0f, 6.0f) * (1.0f / 6)); }

// (1 + tanh(u)) / 2 = sigmoid(2 u), which keeps the left tail.
Floats gelu_tanh(Floats x) { return x * sigmoid(x * mul_add(x * x, 0.0713548163f, 1.59576912f)); }

// max(x, 0) + ln(1 + e), for e = exp(-|x|). The last factor undoes the rounding of 1 + e.
Floats softplus(Floats x) {
  const Floats e = exp_of_nonpositive(-abs(x));
  const Floats sum = e + 1.0f;
  return max(x, 0.0f) + select(sum == 1.0f, e, log(sum) * (e / (sum - 1.0f)));
}

Floats hard_sigmoid(Floats x, Floats alpha, Floats beta) {
  return clamp(mul_add(x, alpha, beta), 0.0f, 1.0f);
}

Floats leaky_relu(Floats x, Floats alpha, Floats /*beta*/) {
  return select(x < 0.0f, x * alpha, x);
}

WholeVectors* loop_for(Unary function) {
  switch (function) {
    case Unary::abs: return map<abs>;
    case Unary::negate: return map<negate>;
    case Unary::sign: return map<sign>;
    case Unary::floor: return map<floor>;
    case Unary::ceil: return map<ceil>;
    case Unary::round: return map<round>;
    case Unary::sqrt: return map<sqrt>;
    case Unary::square: return map<square>;
    case Unary::reciprocal: return map<reciprocal>;
    case Unary::exp: return map<exp>;
    case Unary::log: return map<log>;
    case Unary::tanh: return map<tanh>;
    case Unary::erf: return map<erf>;
    case Unary::sigmoid: return map<sigmoid>;
    case Unary::softplus: return map<softplus>;
    case Unary::gelu: return map<gelu>;
    case Unary::gelu_tanh: return map<gelu_tanh>;
    case Unary::hard_swish: return map<hard_swish>;
    case Unary::clamp: return map<clamp>;
    case Unary::hard_sigmoid: return map<hard_sigmoid>;
    case Unary::leaky_relu: return map<leaky_relu>;
  }
  __builtin_unreachable();
}

}  // namespace

void unary(Unary function, float alpha, float beta, const float* x, float* y, size_t count) {
  WholeVectors* const loop = loop_for(function);
  const size_t whole = count / lanes * lanes;
  for (size_t i = 0; i < whole; i += call_length) {
    loop(alpha, beta, x + i, y + i, std::min(call_length, whole - i));
  }
  if (const size_t rest = count - whole; rest > 0) {
    float last[lanes];
    store(last, load_first(x + whole, rest));
    loop(alpha, beta, last, last, lanes);
    store_first(y + whole, load(last), rest);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
