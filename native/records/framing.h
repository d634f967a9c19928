// A TFRecord is an 8-byte length, the length's checksum, the payload, and the payload's checksum.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace feedline::records {

using Bytes = std::span<const uint8_t>;

constexpr size_t kHeaderBytes = 12;
constexpr size_t kFooterBytes = 4;

// The payload's length, if `bytes` starts with a whole header whose checksum is right.
std::optional<uint64_t> payload_length(Bytes bytes);

// Follows the headers from the start of `bytes`. The result holds 0 and then the end of each record
// whose header is whole and right, so only its last entry can lie beyond `bytes`.
std::vector<int64_t> find_records(Bytes bytes);

// Whether `record` is exactly one record, with both checksums right.
bool is_intact(Bytes record);

// Writes the header and the footer of a record whose payload is in place between them.
void frame(std::span<uint8_t> record);

}  // namespace feedline::records
