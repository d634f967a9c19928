// The seek index: where each segment of a JPEG starts, so that later epochs decode only the window.
#pragma once

#include <array>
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

// Tells a file from all others, even among billions. It is no defence against a made-up twin.
struct Fingerprint {
  uint32_t size;
  std::array<uint32_t, 4> crcs;

  static Fingerprint of(Bytes file);
  uint32_t tag() const { return crcs[0] + crcs[1] + crcs[2] + crcs[3]; }
  bool operator==(const Fingerprint&) const = default;
};

// What an entry takes in memory, with a hash table's node and bucket and the allocator's headers.
constexpr size_t memory_for(size_t checkpoints) { return checkpoints * sizeof(Checkpoint) + 112; }

class SeekIndex {
 public:
  virtual ~SeekIndex() = default;

  // Fills in the checkpoints held for this sample, if they came from this very file.
  virtual bool fetch(int64_t id, Fingerprint, std::span<Checkpoint>) = 0;

  // Offers the checkpoints that are known after decoding it.
  virtual void keep(int64_t id, Fingerprint, std::span<const Checkpoint>) = 0;

  std::atomic<size_t> hits = 0, misses = 0, bytes = 0, entries = 0;
};

// In memory, for any threads. Nothing is evicted: under a shuffle, that would gain nothing.
class SeekCache : public SeekIndex {
 public:
  explicit SeekCache(size_t budget) : budget_(budget) {}

  bool fetch(int64_t id, Fingerprint, std::span<Checkpoint>) override;

  // Keeps them, if the sample has an entry or there is room for one.
  void keep(int64_t id, Fingerprint, std::span<const Checkpoint>) override;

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
