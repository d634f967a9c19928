#include "files/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <numeric>

namespace feedline::files {
namespace {

// A name with a NUL in it would be cut short there, and so name another file.
bool has_nul(const std::string& path) { return path.find('\0') != std::string::npos; }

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

 private:
  int descriptor_ = -1;
  int status_ = ENOENT;
};

// The numbers of the ranges, grouped by file: those of file `f` start at `firsts[f]`.
std::vector<size_t> group_by_file(std::span<const Range> ranges, std::vector<size_t>& firsts) {
  for (const Range& range : ranges) ++firsts[range.file];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  std::vector<size_t> order(ranges.size());
  for (size_t i = ranges.size(); i-- > 0;) order[--firsts[ranges[i].file]] = i;
  return order;
}

bool follows(const Range& first, const Range& second) {
  return second.offset - first.offset == std::ssize(first.out) &&
         second.out.data() == first.out.data() + first.out.size();
}

}  // namespace

int file_size(const std::string& path, int64_t& size) {
  size = 0;
  struct stat info;
  if (has_nul(path)) return ENOENT;
  while (::stat(path.c_str(), &info) != 0) {
    if (errno != EINTR) return errno;
  }
  if (!S_ISREG(info.st_mode)) return S_ISDIR(info.st_mode) ? EISDIR : kNotRegular;
  size = info.st_size;
  return 0;
}

int read_file(const std::string& path, std::span<uint8_t> out) {
  const int status = File(path).read(0, out.size() - 1, out);
  return status == kTooShort ? kChanged : status;
}

std::vector<int> read_ranges(std::span<const std::string> paths, std::span<const Range> ranges) {
  std::vector<int> statuses(ranges.size());
  std::vector<size_t> firsts(paths.size() + 1);
  const std::vector<size_t> order = group_by_file(ranges, firsts);
  for (size_t f = 0; f < paths.size(); ++f) {
    const File file(paths[f]);
    for (size_t begin = firsts[f], end; begin < firsts[f + 1]; begin = end) {
      // Neighbours are read at once, and one by one only to find out which of them fail.
      const Range& first = ranges[order[begin]];
      size_t size = first.out.size();
      for (end = begin + 1;
           end < firsts[f + 1] && follows(ranges[order[end - 1]], ranges[order[end]]); ++end) {
        size += ranges[order[end]].out.size();
      }
      if (file.read(first.offset, size, {first.out.data(), size}) == 0) continue;
      for (size_t i = begin; i < end; ++i) {
        const Range& range = ranges[order[i]];
        statuses[order[i]] = file.read(range.offset, range.out.size(), range.out);
      }
    }
  }
  return statuses;
}

}  // namespace feedline::files
