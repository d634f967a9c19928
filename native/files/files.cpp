#include "files/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <numeric>

#include "files/ring.h"

namespace feedline::files {
namespace {

constexpr size_t kManyReads = 16;

// A name with a NUL in it would be cut short there, and so name another file.
bool has_nul(const std::string& path) { return path.find('\0') != std::string::npos; }

// `cp -p` and `tar` restore the time of modification, but cannot restore the time of change.
int64_t stamp_of(const struct stat& info) {
#ifdef __APPLE__
  const timespec changed = info.st_ctimespec, modified = info.st_mtimespec;
#else
  const timespec changed = info.st_ctim, modified = info.st_mtim;
#endif
  const int64_t parts[] = {info.st_size, changed.tv_sec, changed.tv_nsec, modified.tv_sec,
                           modified.tv_nsec};
  constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;  // Odd, so a change in one part always shows.
  uint64_t stamp = 0;
  for (const int64_t part : parts) stamp = (stamp + static_cast<uint64_t>(part)) * kMixer;
  return static_cast<int64_t>(stamp);
}

class File {
 public:
  // O_NONBLOCK keeps a pipe from waiting for a writer, and means nothing to a regular file.
  explicit File(const std::string& path) {
    if (has_nul(path)) return;
    do {
      descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
      status_ = descriptor_ < 0 ? errno : 0;
    } while (status_ == EINTR);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  // Reads exactly `size` bytes. Whatever room `out` has beyond them must stay unfilled.
  int read(int64_t offset, size_t size, std::span<uint8_t> out) const {
    if (status_ != 0) return status_;
    size_t done = 0;
    while (done < out.size()) {
      const ssize_t count = ::pread(descriptor_, out.data() + done, out.size() - done,
                                    offset + static_cast<int64_t>(done));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return errno == ESPIPE ? kNotRegular : errno;
      done += static_cast<size_t>(count);
      if (count == 0 || done >= size) break;
    }
    return done == size ? 0 : done < size ? kTooShort : kChanged;
  }

  // Marks the reads that succeed.
  void read_each(std::span<Read> reads) const {
    const auto finish = [&](Read& each) {
      return each.done = each.done || read(each.offset, each.out.size(), each.out) == 0;
    };
    if (reads.size() > kManyReads && finish(reads[0])) {
      stop_noting_access();
      read_cached(descriptor_, reads.subspan(1));
    }
    std::ranges::for_each(reads, finish);
  }

  bool differs_from(int64_t stamp) const {
    struct stat info;
    return status_ == 0 && ::fstat(descriptor_, &info) == 0 && stamp_of(info) != stamp;
  }

 private:
  // Checking the time of access is a tenth of a small read. One read must come before this, since
  // clusters delete scratch files that seem unused. Only the file's owner is allowed it.
  void stop_noting_access() const {
#ifdef O_NOATIME
    ::fcntl(descriptor_, F_SETFL, O_NONBLOCK | O_NOATIME);
#endif
  }

  int descriptor_ = -1;
  int status_ = ENOENT;
};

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
  const int status = File(path).read(0, out.size() - 1, out);
  return status == kTooShort ? kChanged : status;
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
