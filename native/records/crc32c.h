// CRC-32C (Castagnoli), the checksum of TFRecord files.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace feedline {

// Uses the processor's CRC instruction where it has one.
uint32_t crc32c(std::span<const uint8_t> bytes);

// The same result from tables alone.
uint32_t crc32c_portable(std::span<const uint8_t> bytes);

// 128 bits at the cost of 32: the bytes are padded with zeros to a multiple of 32 and dealt, eight
// at a time, into four streams, each of which has its own CRC.
std::array<uint32_t, 4> crc32c_dealt(std::span<const uint8_t> bytes);
std::array<uint32_t, 4> crc32c_dealt_portable(std::span<const uint8_t> bytes);

}  // namespace feedline
