#include "codecs/jpeg/seek.h"

#include <algorithm>

#include "records/crc32c.h"

namespace feedline::jpeg {

Fingerprint Fingerprint::of(Bytes file) { return {uint32_t(file.size()), crc32c_dealt(file)}; }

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
    bytes -= memory_for(entry.count), --entries;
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
    if (bytes + memory_for(count) > budget_) return;
    found = held_.emplace(id, Entry{file, count, std::make_unique<Checkpoint[]>(count)}).first;
    bytes += memory_for(count), ++entries;
  }
  // If two threads extend one entry at once, the later one wins. Either is correct.
  Entry& entry = found->second;
  if (entry.file == file && entry.count == count)
    std::ranges::copy(checkpoints, entry.checkpoints.get());
}

}  // namespace feedline::jpeg
