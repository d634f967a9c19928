#include "codecs/jpeg/seek.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

// With the hash table's node and bucket, and the allocator's headers.
size_t cost_of(size_t checkpoints) { return checkpoints * sizeof(Checkpoint) + 96; }

}  // namespace

bool SeekCache::fetch(int64_t id, Fingerprint file, std::span<Checkpoint> checkpoints) {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(id);
  if (found != held_.end()) {
    const Entry& entry = found->second;
    if (entry.file == file && entry.count == checkpoints.size()) {
      std::copy_n(entry.checkpoints.get(), entry.count, checkpoints.begin());
      ++hits;
      return true;
    }
    bytes -= cost_of(entry.count), --entries;
    held_.erase(found);
  }
  ++misses;
  return false;
}

void SeekCache::keep(int64_t id, Fingerprint file, std::span<const Checkpoint> checkpoints) {
  const size_t count = checkpoints.size();
  const std::lock_guard lock(mutex_);
  auto found = held_.find(id);
  if (found == held_.end()) {
    if (bytes + cost_of(count) > budget_) return;
    found = held_.emplace(id, Entry{file, count, std::make_unique<Checkpoint[]>(count)}).first;
    bytes += cost_of(count), ++entries;
  }
  // If two threads extend one entry at once, the later one wins. Either is correct.
  Entry& entry = found->second;
  if (entry.file == file && entry.count == count)
    std::ranges::copy(checkpoints, entry.checkpoints.get());
}

}  // namespace feedline::jpeg
