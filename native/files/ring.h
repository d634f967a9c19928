// Many reads in one system call, through Linux's io_uring. Entering the kernel can cost as much as
// reading a small record.
#pragma once

#include <cstdint>
#include <span>

namespace feedline::files {

struct Read {
  int64_t offset;
  std::span<uint8_t> out;
  bool done = false;
};

// Does the reads that the page cache can answer in full, and marks them. It does none where the
// system, a container or the file system has no io_uring. No read is in flight when it returns.
void read_cached(int descriptor, std::span<Read> reads);

}  // namespace feedline::files
