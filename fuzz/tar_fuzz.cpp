// Tar headers: any bytes as a file, whole, an entry at a time, and cut short.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "records/tar.h"

using namespace feedline::tar;

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

// Each read is a copy that the next one frees, so that the sanitizer sees any stale use.
Listing list_copies(Bytes file, int64_t start, size_t most) {
  std::vector<uint8_t> held;
  const auto read = [&](int64_t offset, size_t size) {
    require(offset >= start && size <= kMostHeaderBytes);
    const Bytes rest = file.subspan(std::min<size_t>(offset, file.size()));
    held = std::vector(rest.begin(), rest.begin() + std::min(size, rest.size()));
    return Bytes(held);
  };
  return list(read, start, most);
}

void check(Bytes file) {
  const Listing whole = list_copies(file, 0, SIZE_MAX);
  require(whole.stop != kPaused);
  require(3 * std::ranges::count(whole.names, '\0') == std::ssize(whole.table));
  int64_t end = 0, links = 0;
  for (size_t i = 0; i < whole.table.size(); i += 3) {
    const int64_t offset = whole.table[i], size = whole.table[i + 1], kind = whole.table[i + 2];
    require(offset >= end + kBlock && offset <= std::ssize(file) && size >= 0);
    end = offset + size;
    links += kind == kHardLink || kind == kSymbolicLink;
  }
  require(end <= whole.next && (whole.stop == kStarved || whole.next < std::ssize(file)));
  require(links >= std::ranges::count(whole.targets, '\0'));

  Listing step;
  std::string names;
  while (step.stop == kPaused) names += (step = list_copies(file, step.next, 1)).names;
  require(names == whole.names && step.next == whole.next && step.stop == whole.stop);

  const size_t length = std::accumulate(file.begin(), file.end(), size_t{0}) % (file.size() + 1);
  require(whole.names.starts_with(list_copies(file.first(length), 0, SIZE_MAX).names));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  check({data, size});

  // A fuzzer cannot guess checksums, so each block that seems to have one gets the right one.
  constexpr size_t kChecksum = 148;
  std::vector<uint8_t> file(data, data + size);
  for (size_t at = 0; at + kBlock <= size; at += kBlock) {
    if (uint8_t* block = &file[at]; block[kChecksum] == '0') {
      std::fill_n(block + kChecksum, 8, ' ');
      const unsigned sum = std::accumulate(block, block + kBlock, 0u);
      std::snprintf(reinterpret_cast<char*>(block + kChecksum), 7, "%06o", sum);
    }
  }
  check(file);
  return 0;
}
