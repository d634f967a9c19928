#include "files/files.h"

#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <numeric>

#include "files/file.h"

namespace feedline::files {
namespace {

// A stable counting sort. Those of `numbers` whose key is `k` then start at `firsts[k]`.
std::vector<size_t> group(std::vector<size_t>& numbers, size_t keys, const auto& key_of) {
  std::vector<size_t> firsts(keys + 1), sorted(numbers.size());
  for (const size_t number : numbers) ++firsts[key_of(number)];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  for (size_t i = numbers.size(); i-- > 0;) sorted[--firsts[key_of(numbers[i])]] = numbers[i];
  numbers = std::move(sorted);
  return firsts;
}

// The numbers of the ranges, roughly by offset: the kernel finds a page sooner after a nearby one.
std::vector<size_t> by_offset(std::span<const Range> ranges) {
  int64_t last = 0;
  for (const Range& range : ranges) last = std::max(last, range.offset);
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(last)));
  const int shift = std::max(0, bits - static_cast<int>(std::bit_width(ranges.size())));
  std::vector<size_t> numbers(ranges.size());
  std::iota(numbers.begin(), numbers.end(), size_t{0});
  group(numbers, (last >> shift) + 1, [&](size_t i) { return ranges[i].offset >> shift; });
  return numbers;
}

bool follows(const Range& first, const Range& second) {
  return second.offset - first.offset == std::ssize(first.out) &&
         second.out.data() == first.out.data() + first.out.size();
}

}  // namespace

int describe(const std::string& path, Info& result) {
  struct stat info;
  if (has_nul(path)) return ENOENT;
  while (::stat(path.c_str(), &info) != 0) {
    if (errno != EINTR) return errno;
  }
  if (!S_ISREG(info.st_mode)) return S_ISDIR(info.st_mode) ? EISDIR : kNotRegular;
  result = {info.st_size, stamp_of(info)};
  return 0;
}

int read_file(const std::string& path, std::span<uint8_t> out) {
  return File(path).read_whole(out);
}

std::vector<int> read_ranges(std::span<const std::string> paths, std::span<const int64_t> stamps,
                             std::span<const Range> ranges) {
  std::vector<int> statuses(ranges.size());
  std::vector<size_t> order = by_offset(ranges);
  const auto firsts = group(order, paths.size(), [&](size_t i) { return ranges[i].file; });
  std::vector<Read> reads;
  std::vector<size_t> joined;  // For each range of a file, the read that it is part of.
  for (size_t f = 0; f < paths.size(); ++f) {
    const File file(paths[f]);
    const auto numbers = std::span(order).subspan(firsts[f], firsts[f + 1] - firsts[f]);
    // Neighbours are read at once, and one by one only to find out which of them fail.
    reads.clear(), joined.clear();
    for (size_t i = 0; i < numbers.size(); ++i) {
      const Range& range = ranges[numbers[i]];
      if (i > 0 && follows(ranges[numbers[i - 1]], range)) {
        reads.back().out = {reads.back().out.data(), reads.back().out.size() + range.out.size()};
      } else {
        reads.push_back({range.offset, range.out});
      }
      joined.push_back(reads.size() - 1);
    }
    file.read_each(reads);
    for (size_t i = 0; i < numbers.size(); ++i) {
      const Range& range = ranges[numbers[i]];
      if (reads[joined[i]].done) continue;
      statuses[numbers[i]] = file.read(range.offset, range.out.size(), range.out);
    }
    if (!stamps.empty() && file.differs_from(stamps[f])) {
      for (size_t i = firsts[f]; i < firsts[f + 1]; ++i) statuses[order[i]] = kChanged;
    }
  }
  return statuses;
}

}  // namespace feedline::files
