// Reads local files. Nothing is mapped, so a file that shrinks gives an error and not a signal,
// and a call holds one descriptor at a time.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace feedline::files {

// A status is 0, an `errno`, or one of these.
constexpr int kNotRegular = -1;  // A pipe, socket or device.
constexpr int kChanged = -2;     // The size is not what it was a moment ago.
constexpr int kTooShort = -3;    // The file ends inside the range.

// The size of a regular file, without opening it: opening a device can have effects.
int file_size(const std::string& path, int64_t& size);

// Reads a file of `out.size() - 1` bytes. The spare byte shows whether it has grown.
int read_file(const std::string& path, std::span<uint8_t> out);

struct Range {
  size_t file;
  int64_t offset;
  std::span<uint8_t> out;
};

// Fills each range from `paths[range.file]`, and returns a status for each.
std::vector<int> read_ranges(std::span<const std::string> paths, std::span<const Range> ranges);

}  // namespace feedline::files
