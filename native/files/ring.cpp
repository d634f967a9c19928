#include "files/ring.h"

#if __has_include(<linux/io_uring.h>)
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace feedline::files {

// This feature came with Linux 5.6, as did `IORING_OP_READ`.
#if defined(IORING_FEAT_RW_CUR_POS) && defined(SYS_io_uring_setup)
namespace {

constexpr unsigned kEntries = 128;

class Mapping {
 public:
  Mapping(int descriptor, size_t size, off_t offset)
      : size_(size),
        start_(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset)) {}
  Mapping(const Mapping&) = delete;
  ~Mapping() {
    if (*this) ::munmap(start_, size_);
  }

  explicit operator bool() const { return start_ != MAP_FAILED; }

  template <typename T>
  T* at(size_t offset) const {
    return reinterpret_cast<T*>(static_cast<char*>(start_) + offset);
  }

 private:
  size_t size_;
  void* start_;
};

// Both queues are empty between calls, and only the thread that made the ring uses it.
class Ring {
 public:
  Ring()
      : descriptor_(static_cast<int>(::syscall(SYS_io_uring_setup, kEntries, &layout_))),
        queues_(descriptor_,
                std::max(layout_.sq_off.array + layout_.sq_entries * sizeof(unsigned),
                         layout_.cq_off.cqes + layout_.cq_entries * sizeof(io_uring_cqe)),
                IORING_OFF_SQ_RING),
        requests_(descriptor_, layout_.sq_entries * sizeof(io_uring_sqe), IORING_OFF_SQES),
        usable_(queues_ && requests_ && (layout_.features & IORING_FEAT_RW_CUR_POS)) {}
  Ring(const Ring&) = delete;
  ~Ring() {
    // A forked child may have given this number to another file since.
    if (descriptor_ >= 0 && !inherited()) ::close(descriptor_);
  }

  bool inherited() const { return process_ != ::getpid(); }

  // Takes at most `kEntries` reads. Returns whether more of this file are worth trying.
  bool read(int file, std::span<Read> reads) {
    if (!usable_) return false;
    unsigned* const tail = queues_.at<unsigned>(layout_.sq_off.tail);
    const unsigned count = static_cast<unsigned>(reads.size());
    for (unsigned i = 0; i < count; ++i) {
      io_uring_sqe& request = requests_.at<io_uring_sqe>(0)[i] = {};
      request.opcode = IORING_OP_READ;
      request.fd = file;
      request.off = static_cast<uint64_t>(reads[i].offset);
      request.addr = reinterpret_cast<uintptr_t>(reads[i].out.data());
      request.len = static_cast<uint32_t>(reads[i].out.size());  // If cut, the read is not done.
      // A read that would wait fails at once, so the kernel starts no thread for it.
      request.rw_flags = RWF_NOWAIT;
      request.user_data = i;
      queues_.at<unsigned>(layout_.sq_off.array)[(*tail + i) % layout_.sq_entries] = i;
    }
    __atomic_store_n(tail, *tail + count, __ATOMIC_RELEASE);
    const long submitted = enter(count, 0);
    usable_ = submitted == count;  // Otherwise requests are left in the queue.

    bool supported = true;
    unsigned* const head = queues_.at<unsigned>(layout_.cq_off.head);
    for (long left = submitted; left > 0; --left) {
      while (*head ==
             __atomic_load_n(queues_.at<unsigned>(layout_.cq_off.tail), __ATOMIC_ACQUIRE)) {
        enter(0, 1);
      }
      const auto& result =
          queues_.at<io_uring_cqe>(layout_.cq_off.cqes)[*head % layout_.cq_entries];
      reads[result.user_data].done = result.res == std::ssize(reads[result.user_data].out);
      supported &= result.res >= 0 || result.res == -EAGAIN;
      __atomic_store_n(head, *head + 1, __ATOMIC_RELEASE);
    }
    return usable_ && supported;
  }

 private:
  long enter(unsigned submit, unsigned await) const {
    return ::syscall(SYS_io_uring_enter, descriptor_, submit, await,
                     await ? IORING_ENTER_GETEVENTS : 0, nullptr, 0);
  }

  const pid_t process_ = ::getpid();
  io_uring_params layout_{};
  const int descriptor_;
  const Mapping queues_, requests_;
  bool usable_;
};

// Some sandboxes kill a process that tries io_uring, so whether it may must be known beforehand.
// This is read as the module loads, under the GIL: `getenv` is not safe beside `os.environ`.
const bool kAllowed = [] {
  const char* const setting = std::getenv("FEEDLINE_IO_URING");
  return !setting || std::string_view(setting) != "0";
}();

}  // namespace

void read_cached(int descriptor, std::span<Read> reads) {
  if (!kAllowed) return;
  thread_local std::optional<Ring> ring;
  if (!ring || ring->inherited()) ring.emplace();
  for (size_t at = 0; at < reads.size(); at += kEntries) {
    if (!ring->read(descriptor, reads.subspan(at, std::min<size_t>(kEntries, reads.size() - at)))) {
      return;
    }
  }
}
#else
void read_cached(int, std::span<Read>) {}
#endif

}  // namespace feedline::files
