#include "records/framing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "records/crc32c.h"

namespace feedline::records {
namespace {

constexpr size_t kLengthBytes = 8;
// Longer than any file, and short enough that an offset plus a length cannot overflow.
constexpr uint64_t kLongest = uint64_t{1} << 61;

uint32_t checksum(Bytes bytes) { return std::rotr(crc32c(bytes), 15) + 0xa282ead8; }

// Whether the last four bytes are the checksum of those before them.
bool ends_in_checksum(Bytes bytes) {
  uint32_t stored;
  std::memcpy(&stored, bytes.last(sizeof stored).data(), sizeof stored);
  return stored == checksum(bytes.first(bytes.size() - sizeof stored));
}

void end_in_checksum(std::span<uint8_t> bytes) {
  const uint32_t sum = checksum(bytes.first(bytes.size() - sizeof sum));
  std::memcpy(bytes.last(sizeof sum).data(), &sum, sizeof sum);
}

}  // namespace

std::optional<uint64_t> payload_length(Bytes bytes) {
  if (bytes.size() < kHeaderBytes || !ends_in_checksum(bytes.first(kHeaderBytes))) return {};
  uint64_t length;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  return length;
}

std::vector<int64_t> find_records(Bytes bytes) {
  std::vector<int64_t> bounds{0};
  for (uint64_t at = 0; at < bytes.size();) {
    const auto length = payload_length(bytes.subspan(at));
    if (!length) break;
    at += kHeaderBytes + std::min(*length, kLongest) + kFooterBytes;
    bounds.push_back(static_cast<int64_t>(at));
  }
  return bounds;
}

bool is_intact(Bytes record) {
  return record.size() >= kHeaderBytes + kFooterBytes &&
         payload_length(record) == record.size() - kHeaderBytes - kFooterBytes &&
         ends_in_checksum(record.subspan(kHeaderBytes));
}

void frame(std::span<uint8_t> record) {
  const uint64_t length = record.size() - kHeaderBytes - kFooterBytes;
  std::memcpy(record.data(), &length, kLengthBytes);
  end_in_checksum(record.first(kHeaderBytes));
  end_in_checksum(record.subspan(kHeaderBytes));
}

}  // namespace feedline::records
