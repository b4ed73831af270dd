#include <cmath>

#include "kernels/common/rows.h"
#include "kernels/portable/element_loops/element_loops.h"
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

Floats softplus(Floats x) { return max(x, 0.0f) + log1p(exp_of_nonpositive(-abs(x))); }

// The product of alpha and gamma could overflow or vanish where the result does not. With the
// larger of them first, no step does.
Floats times_both(Floats x, Floats alpha, Floats gamma) {
  const Mask alpha_first = abs(alpha) > abs(gamma);
  return x * select(alpha_first, alpha, gamma) * select(alpha_first, gamma, alpha);
}

Floats selu(Floats x, Floats alpha, Floats gamma) {
  return select(x > 0.0f, x * gamma, times_both(expm1_of_nonpositive(x), alpha, gamma));
}

[[gnu::noinline]] void selu_grad_part(Floats alpha, Floats gamma, const float* x, const float* dy,
                                      float* dx, size_t count) {
  for_each_vector(count, [&](size_t i, size_t n) {
    const Floats at = load(x + i, n);
    const Floats given = load(dy + i, n);
    // In two halves, since a large dy can lift an exp(x) that float32 cannot hold.
    const Floats root = exp(at * 0.5f);
    store(dx + i, select(at > 0.0f, given * gamma, given * root * times_both(root, alpha, gamma)),
          n);
  });
}

Floats hard_sigmoid(Floats x, Floats alpha, Floats beta) {
  return clamp(mul_add(x, alpha, beta), 0.0f, 1.0f);
}

Floats swish(Floats x, Floats alpha, Floats /*beta*/) { return x * sigmoid(x * alpha); }

Floats leaky_relu(Floats x, Floats alpha, Floats /*beta*/) {
  return select(x < 0.0f, x * alpha, x);
}

// An angle is reduced in float64, which the vectors of a target do not hold.
template <bool IsCosine>
void sines(float /*alpha*/, float /*beta*/, const float* x, float* y, size_t count) {
  portable::element_loops::float_sine(IsCosine, x, y, count);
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
    case Unary::selu: return map<selu>;
    case Unary::swish: return map<swish>;
    case Unary::sine: return sines<false>;
    case Unary::cosine: return sines<true>;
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

void selu_grad(float alpha, float gamma, const float* x, const float* dy, float* dx, size_t count) {
  // With constants this far from 1, no order of the products stays within float32.
  if (const double both = double{alpha} * gamma; std::fabs(both) > 1e3 || std::fabs(both) < 1e-3) {
    for (size_t i = 0; i < count; ++i) {
      dx[i] = static_cast<float>(dy[i] * (x[i] > 0 ? gamma : both * std::exp(double{x[i]})));
    }
    return;
  }
  for (size_t i = 0; i < count; i += call_length) {
    selu_grad_part(alpha, gamma, x + i, dy + i, dx + i, std::min(call_length, count - i));
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
