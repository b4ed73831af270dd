#include "training/crc32.h"

#include <array>
#include <cstring>

namespace fourlane {
namespace {

// Table k holds what dividing by the polynomial leaves of a byte that k zero bytes follow. So eight
// bytes can be looked up side by side.
using Tables = std::array<std::array<uint32_t, 256>, 8>;

// Made at run time, since they would add 8 KB to the download.
[[gnu::noinline]] Tables make_tables() {
  constexpr uint32_t reversed_polynomial = 0xedb88320;
  Tables tables;
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t rest = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest & 1) * reversed_polynomial;
      table[byte] = rest;
    }
  }
  return tables;
}

}  // namespace

uint32_t crc32(uint32_t so_far, std::span<const std::byte> more) {
  static const Tables tables = make_tables();
  uint32_t rest = ~so_far;
  for (; more.size() >= 8; more = more.subspan(8)) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, more.data(), 8);
    bytes ^= rest;
    rest = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) rest ^= tables[7 - i][bytes >> 8 * i & 255];
  }
  for (const std::byte byte : more)
    rest = rest >> 8 ^ tables[0][(rest ^ static_cast<uint32_t>(byte)) & 255];
  return ~rest;
}

}  // namespace fourlane
