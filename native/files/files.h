// Reads local files. Nothing is mapped, so a file that shrinks gives an error and not a signal,
// resident memory does not grow with the file, and a call holds one file open at a time.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace feedline::files {

// A status is 0, an `errno`, or one of these.
constexpr int kNotRegular = -1;  // A pipe, socket or device.
constexpr int kChanged = -2;     // The size or the stamp is not the one expected.
constexpr int kTooShort = -3;    // The file ends inside the range.

struct Info {
  int64_t size = 0;
  int64_t stamp = 0;  // Changes whenever the file is written.
};

// Describes a regular file, without opening it: opening a device can have effects.
int describe(const std::string& path, Info& info);

// Reads a file of `out.size() - 1` bytes. The spare byte shows whether it has grown.
int read_file(const std::string& path, std::span<uint8_t> out);

struct Range {
  size_t file;
  int64_t offset;
  std::span<uint8_t> out;
};

// Fills each range from `paths[range.file]`, and returns a status for each. `stamps` is empty, or
// has the stamp that each file must still have after it was read.
std::vector<int> read_ranges(std::span<const std::string> paths, std::span<const int64_t> stamps,
                             std::span<const Range> ranges);

}  // namespace feedline::files
