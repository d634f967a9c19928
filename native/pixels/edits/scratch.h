// Memory that a thread takes over from its earlier calls. Fresh pages would cost more than edits.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "pixels/layout.h"

namespace feedline::pixels {

class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    if (!bytes_.empty() && bytes_.size() <= kMostKept) spares_.push_back(std::move(bytes_));
  }

  uint8_t* room(size_t count) {
    if (bytes_.empty() && !spares_.empty()) {
      bytes_.swap(spares_.back());
      spares_.pop_back();
    }
    return room_for(bytes_, count);
  }

  void swap(Scratch& other) { bytes_.swap(other.bytes_); }

 private:
  // A thread has one buffer for each image that it decodes side by side, and one more.
  static constexpr size_t kMostKept = 8 << 20;
  static inline thread_local std::vector<std::vector<uint8_t>> spares_;

  std::vector<uint8_t> bytes_;
};

}  // namespace feedline::pixels
