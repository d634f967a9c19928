// The starts of many files, whose rest is read only when it is needed.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

namespace feedline::files {

class Heads {
 public:
  using Bytes = std::span<const uint8_t>;
  // The length of the head that these bytes start with, or 0 if they hold none.
  using Measure = size_t (*)(Bytes);

  // A file without a head is held whole. So is a small one that takes over `patience` seconds to
  // open, as a second visit might too, while under half of `most` bytes are held.
  Heads(Measure measure, double patience, size_t most)
      : measure_(measure), patience_(patience), most_(most) {}
  Heads(Heads&&) = default;

  // Returns the file's status; one that fails is empty. Throws `std::bad_alloc` past `most` bytes.
  int add(const std::string& path);

  size_t count() const { return files_.size(); }
  size_t held_bytes() const { return held_bytes_; }
  Bytes held(size_t file) const { return files_.at(file).held; }
  size_t size(size_t file) const { return files_.at(file).size; }

  // Reads a whole file into `out`, which has one byte more. Returns false unless it still has the
  // same size and head.
  bool read(size_t file, std::span<uint8_t> out) const;

 private:
  struct Entry {
    Bytes path, held;
    size_t size = 0;
  };

  // Copies into a page. A block for each file would take long to free, and that holds the GIL.
  Bytes keep(Bytes);

  Measure measure_;
  double patience_;
  size_t most_, held_bytes_ = 0;
  std::vector<Entry> files_;
  std::deque<std::vector<uint8_t>> pages_;  // The last has room. Large things get their own.
  std::vector<uint8_t> piece_;
};

}  // namespace feedline::files
