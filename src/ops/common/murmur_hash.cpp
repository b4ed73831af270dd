#include "ops/common/murmur_hash.h"

#include <bit>
#include <cstring>

namespace fourlane {

uint32_t murmur_hash(std::string_view bytes, uint32_t seed) {
  const auto scrambled = [](uint32_t word) {
    return std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
  };
  uint32_t hash = seed;
  size_t at = 0;
  for (uint32_t word = 0; bytes.size() - at >= sizeof word; at += sizeof word) {
    std::memcpy(&word, &bytes[at], sizeof word);
    hash = std::rotl(hash ^ scrambled(word), 13) * 5 + 0xe6546b64;
  }
  uint32_t rest = 0;
  for (size_t i = bytes.size(); i > at; --i) rest = rest << 8 | static_cast<uint8_t>(bytes[i - 1]);
  hash ^= scrambled(rest) ^ static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}

// With a constant size, the compiler hashes several at a time.
[[gnu::flatten]] void murmur_hash_words(const char* words, size_t count, uint32_t seed,
                                        uint32_t* hashes) {
  for (size_t i = 0; i < count; ++i)
    hashes[i] = murmur_hash({words + i * sizeof(uint32_t), sizeof(uint32_t)}, seed);
}

}  // namespace fourlane
