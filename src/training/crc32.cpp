#include "training/crc32.h"

#include <array>

namespace fourlane {
namespace {

constexpr uint32_t reversed_polynomial = 0xedb88320;

// What dividing by the polynomial leaves of each byte.
constexpr std::array<uint32_t, 256> remainders = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t rest = byte;
    for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest & 1) * reversed_polynomial;
    table[byte] = rest;
  }
  return table;
}();

}  // namespace

uint32_t crc32(uint32_t so_far, std::span<const std::byte> more) {
  const uint32_t* const table = remainders.data();
  uint32_t rest = ~so_far;
  for (const std::byte byte : more)
    rest = rest >> 8 ^ table[(rest ^ static_cast<uint32_t>(byte)) & 255];
  return ~rest;
}

}  // namespace fourlane
