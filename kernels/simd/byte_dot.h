// How a host multiplies bytes four at a time, and how to find that out.
#pragma once

#include <cstdint>

namespace fourlane::kernels {

// The weights are always signed.
enum class ByteDot : uint8_t {
  none,            // Bytes are widened, and multiplied in pairs of 16 bits.
  unsigned_pairs,  // Unsigned data, and each sum of two products saturates at 16 bits, as on x86.
  unsigned_quads,  // Unsigned data and exact, as with VNNI.
  signed_quads,    // Signed data and exact, as with Arm's SDOT.
};

// wasm leaves its dot products to the host wherever the data has an eighth bit. Each function
// multiplies four equal bytes of data by four equal weights and adds the products: `quads` with the
// instruction that gives 32 bits, and `pairs` with the one that gives 16.
template <class Quads, class Pairs>
ByteDot classify_byte_dot(Quads quads, Pairs pairs) {
  if (quads(255, 127) == 4 * 255 * 127 && quads(255, -128) == 4 * 255 * -128)
    return ByteDot::unsigned_quads;
  if (quads(128, -128) == 4 * 128 * 128 && quads(128, 127) == 4 * -128 * 127)
    return ByteDot::signed_quads;
  if (pairs(255, 64) == 4 * 255 * 64 && pairs(255, -64) == 4 * 255 * -64)
    return ByteDot::unsigned_pairs;
  return ByteDot::none;
}

}  // namespace fourlane::kernels
