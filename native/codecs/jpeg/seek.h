// The seek index: where each segment of a JPEG starts, so that later epochs decode only the window.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "codecs/jpeg/header.h"

namespace feedline::jpeg {

// All that is needed to decode from the start of an MCU.
struct [[gnu::packed]] Checkpoint {
  static constexpr uint32_t kUnknown = UINT32_MAX;

  uint32_t bit = kUnknown;
  int16_t dc[kMaxComponents] = {};

  bool known() const { return bit != kUnknown; }
};

// Tells a file from another that has taken its place.
struct Fingerprint {
  uint32_t size, crc;

  bool operator==(const Fingerprint&) const = default;
};

// Safe to share between threads. Nothing is evicted: under a shuffle, that would gain nothing.
class SeekCache {
 public:
  explicit SeekCache(size_t budget) : budget_(budget) {}

  // Fills in the checkpoints held for this sample, if they came from this very file.
  bool fetch(int64_t id, Fingerprint, std::span<Checkpoint>);

  // Keeps them, if the sample has an entry or there is room for one.
  void keep(int64_t id, Fingerprint, std::span<const Checkpoint>);

  std::atomic<size_t> hits = 0, misses = 0, bytes = 0, entries = 0;

 private:
  // An entry has room for the whole image from the start, so memory is level after one epoch.
  struct Entry {
    Fingerprint file;
    size_t count;
    std::unique_ptr<Checkpoint[]> checkpoints;
  };

  const size_t budget_;
  std::mutex mutex_;
  std::unordered_map<int64_t, Entry> held_;
};

}  // namespace feedline::jpeg
