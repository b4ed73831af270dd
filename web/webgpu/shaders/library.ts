// Functions that kernels call. WGSL leaves NaN, infinity and overflow to the driver, and drivers
// differ, so these test bits and keep the built-in functions inside their safe ranges.

/** Each calls only those above it. */
const functions = [
  `fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }`,
  // A constant expression may not be infinite, but a variable's bits may.
  `fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }`,
  `fn infinity() -> f32 { return from_bits(0x7f800000u); }`,
  `fn not_a_number() -> f32 { return from_bits(0x7fc00000u); }`,
  `fn larger(a: f32, b: f32) -> f32 {
    return select(max(a, b), not_a_number(), is_nan(a) | is_nan(b));
  }`,
  `fn smaller(a: f32, b: f32) -> f32 {
    return select(min(a, b), not_a_number(), is_nan(a) | is_nan(b));
  }`,
  `fn clamped(x: f32, low: f32, high: f32) -> f32 {
    return select(min(max(x, low), high), x, is_nan(x));
  }`,
  // A GPU's division may be 2.5 units off, which Floor or a tie would show where it should be exact.
  `fn quotient(a: f32, b: f32) -> f32 {
    let rough = a / b;
    let halves = round(rough * 2) * 0.5;
    return select(rough, halves, (fma(halves, b, -a) == 0) & (halves != 0) & !is_nan(halves * b - a));
  }`,
  `fn exponential(x: f32) -> f32 {
    // Halving the argument keeps 2 to the power of it finite on every driver.
    let root = exp(clamp(x, -104.0, 89.0) * 0.5);
    return select(select(root * root, infinity(), x > 88.72284), x, is_nan(x));
  }`,
  `fn exp_minus_one(x: f32) -> f32 {
    let series = x + x * x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120 + x / 720))));
    return select(exponential(x) - 1, series, abs(x) < 0.25);
  }`,
  `fn log_one_plus(x: f32) -> f32 {
    let t = x / (2 + x);
    let s = t * t;
    return select(log(1 + x), 2 * t * (1 + s * (1.0 / 3 + s * (1.0 / 5 + s / 7))), abs(x) < 0.25);
  }`,
  `fn logarithm(x: f32) -> f32 {
    if (x < 0) { return not_a_number(); }
    if (x == 0) { return -infinity(); }
    if (is_nan(x) | (x == infinity())) { return x; }
    return select(log(x), log_one_plus(x - 1), abs(x - 1) < 0.25);
  }`,
  `fn hyperbolic_tangent(x: f32) -> f32 {
    let e = exp_minus_one(2 * min(abs(x), 10));
    return select(sign(x) * e / (e + 2), x, is_nan(x));
  }`,
  `fn logistic(x: f32) -> f32 {
    let e = exponential(-abs(x));
    return select(e, 1.0, x >= 0) / (1 + e);
  }`,
  // For x of at least 0: formula 7.1.26 of Abramowitz and Stegun.
  `fn erf_complement(x: f32) -> f32 {
    let t = 1 / (1 + 0.3275911 * min(x, 20));
    let sum = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
    return t * sum * exponential(-x * x);
  }`,
  `fn error_function(x: f32) -> f32 {
    let s = x * x;
    let series = 1.1283791671 * x * (1 + s * (-1.0 / 3 + s * (1.0 / 10 + s * (-1.0 / 42 + s * (1.0 / 216 - s / 1320)))));
    return select(sign(x) * (1 - erf_complement(abs(x))), series, abs(x) < 0.5);
  }`,
  `fn normal_distribution(x: f32) -> f32 {
    let tail = 0.5 * erf_complement(abs(x) * 0.70710678119);
    return select(1 - tail, tail, x < 0);
  }`,
  `fn high_product(a: u32, b: u32) -> u32 {
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let other = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (other >> 16u);
  }`,
  // sin(x + quarters * pi / 2), for x of at least 0. The built-in one may be off by 2^-11, and beyond
  // pi by any amount. Here the part of a turn comes from the digits of 1 / (2 pi), in integers.
  `fn shifted_sine(x: f32, quarters: u32) -> f32 {
    let bits = bitcast<u32>(x) & 0x7fffffffu;
    if (bits >= 0x7f800000u) { return not_a_number(); }
    var quadrant = quarters;
    var angle = x;
    if (x > 0.785) {
      var digits = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
      let first = (bits >> 23u) - 118u;
      let words = vec3(digits[first / 32u], digits[first / 32u + 1u], digits[first / 32u + 2u]);
      let window = (words.xy << vec2(first % 32u)) | ((words.yz >> vec2(1u)) >> vec2(31u - first % 32u));
      let mantissa = (bits & 0x7fffffu) | 0x800000u;
      let turn = mantissa * window.x + high_product(mantissa, window.y);
      let nearest = (turn + 0x20000000u) >> 30u;
      quadrant += nearest;
      angle = (f32(i32(turn - (nearest << 30u))) + f32(mantissa * window.y) * 0x1p-32) * 0x1.921fb6p-30;
    }
    let s = angle * angle;
    let sine = angle + angle * s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s / 362880)));
    let cosine = 1 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s / 40320)));
    let value = select(sine, cosine, quadrant % 2u == 1u);
    return select(value, -value, quadrant % 4u >= 2u);
  }`,
  // To the nearest, ties to even. pack2x16float may round either way, and need not overflow.
  `fn half_bits(x: f32) -> u32 {
    let bits = bitcast<u32>(x) & 0x7fffffffu;
    var half = min((bits - 0x38000000u + 0xfffu + ((bits >> 13u) & 1u)) >> 13u, 0x7c00u);
    if (bits < 0x38800000u) { half = u32(round(abs(x) * 16777216.0)); }
    return select(half, 0x7e00u, is_nan(x)) | ((bitcast<u32>(x) >> 16u) & 0x8000u);
  }`,
  `fn packed_bytes(values: vec4i) -> u32 {
    let bytes = (vec4u(values) & vec4(255u)) << vec4u(0, 8, 16, 24);
    return bytes.x | bytes.y | bytes.z | bytes.w;
  }`,
  `fn signed_bytes(word: u32) -> vec4i {
    return (vec4(i32(word)) << vec4u(24, 16, 8, 0)) >> vec4(24u);
  }`,
].map((source) => ({ source, call: `${/fn (\w+)/.exec(source)?.[1]}(` }));

/** `source`, and the functions of the library that it needs. */
export function withLibrary(source: string): string {
  return functions.reduceRight(
    (whole, { source: each, call }) => (whole.includes(call) ? `${whole}\n${each}` : whole),
    source,
  );
}
