// CRC-32C (Castagnoli), the checksum of TFRecord files.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// Uses the processor's CRC instruction where it has one.
uint32_t crc32c(std::span<const uint8_t> bytes);

// The same result from tables alone.
uint32_t crc32c_portable(std::span<const uint8_t> bytes);

}  // namespace feedline
