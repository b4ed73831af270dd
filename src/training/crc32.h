// The CRC-32 of zlib, gzip and PNG.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fourlane {

// The checksum of some bytes followed by `more`, from that of the bytes. No bytes at all have 0.
uint32_t crc32(uint32_t so_far, std::span<const std::byte> more);

}  // namespace fourlane
