// One open file, for the readers in this folder.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "files/files.h"
#include "files/ring.h"

namespace feedline::files {

// A name with a NUL in it would be cut short there, and so name another file.
inline bool has_nul(const std::string& path) { return path.find('\0') != std::string::npos; }

// `cp -p` and `tar` restore the time of modification, but cannot restore the time of change.
inline int64_t stamp_of(const struct stat& info) {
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

  // Reads a file of `out.size() - 1` bytes. The spare byte shows whether it has grown.
  int read_whole(std::span<uint8_t> out) const {
    const int status = read(0, out.size() - 1, out);
    return status == kTooShort ? kChanged : status;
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
  static constexpr size_t kManyReads = 16;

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

}  // namespace feedline::files
