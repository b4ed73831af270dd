// MurmurHash3, in its form for 32 bits.
#pragma once

#include <cstdint>
#include <string_view>

namespace fourlane {

uint32_t murmur_hash(std::string_view bytes, uint32_t seed = 0);

// Hashes each of `count` words of 4 bytes.
void murmur_hash_words(const char* words, size_t count, uint32_t seed, uint32_t* hashes);

}  // namespace fourlane
