#include "codecs/jpeg/seek_store.h"

#include <algorithm>
#include <set>

namespace feedline::jpeg {

bool SeekStore::Directory::read(Fingerprint photo, std::span<Checkpoint> checkpoints) const {
  // There are several if tags clash, or if a damaged entry has been written again.
  auto place = std::ranges::lower_bound(places, photo.tag(), {}, &Place::tag);
  for (; place != places.end() && place->tag == photo.tag(); ++place) {
    const auto& [path, open] = sources[place->source];
    const auto file = open ? open : std::make_shared<const files::File>(path);
    if (seek_file::read_entry(*file, place->offset, photo, checkpoints)) return true;
  }
  return false;
}

void SeekStore::use(std::span<const std::string> paths) {
  constexpr uint32_t kGone = UINT32_MAX;
  const auto old = directory_;
  const auto next = std::make_shared<Directory>();
  auto& [sources, places] = *next;

  std::set<std::string> added(paths.begin(), paths.end());
  std::vector<uint32_t> numbers;
  size_t open = 0;
  for (const Source& source : old->sources) {
    numbers.push_back(added.erase(source.path) ? sources.size() : kGone);
    if (numbers.back() != kGone) sources.push_back(source), open += bool(source.open);
  }
  std::vector<Place> found;
  for (const std::string& path : added) {
    const auto file = std::make_shared<const files::File>(path);
    if (const auto rows = seek_file::read_table(*file)) {
      for (const auto [tag, offset] : *rows)
        found.push_back({tag, uint32_t(sources.size()), offset});
      sources.push_back({path, open++ < most_open_ ? file : nullptr});
    }
  }
  if (found.empty() && !std::ranges::count(numbers, kGone)) return;

  places.reserve(old->places.size() + found.size());
  for (const auto [tag, source, offset] : old->places) {
    if (numbers[source] != kGone) places.push_back({tag, numbers[source], offset});
  }
  std::ranges::sort(found, {}, &Place::tag);
  const auto middle = places.insert(places.end(), found.begin(), found.end());
  std::ranges::inplace_merge(places, middle, {}, &Place::tag);
  {
    const std::lock_guard lock(mutex_);
    directory_ = next;
    bytes += (places.size() - old->places.size()) * sizeof(Place);
    entries += places.size() - old->places.size();
  }
  drop_stored_entries();
}

bool SeekStore::fetch(int64_t, Fingerprint photo, std::span<Checkpoint> checkpoints) {
  std::unique_lock lock(mutex_);
  const auto found = new_.find(photo);
  bool hit = found != new_.end() && found->second.size() == checkpoints.size();
  if (hit) {
    std::ranges::copy(found->second, checkpoints.begin());
  } else {
    const auto directory = directory_;
    lock.unlock();
    hit = directory->read(photo, checkpoints);
  }
  ++(hit ? hits : misses);
  return hit;
}

bool SeekStore::has_room_for(size_t checkpoints) const {
  return unwritten + memory_for(checkpoints) <= room;
}

void SeekStore::keep(int64_t, Fingerprint photo, std::span<const Checkpoint> checkpoints) {
  const std::lock_guard lock(mutex_);
  if (has_room_for(checkpoints.size()) &&
      new_.try_emplace(photo, checkpoints.begin(), checkpoints.end()).second) {
    const size_t cost = memory_for(checkpoints.size());
    unwritten += cost, bytes += cost, ++entries;
  }
}

std::vector<uint8_t> SeekStore::pack(size_t most_bytes) {
  return seek_file::write(new_entries(), most_bytes);
}

// The spans outlast the lock: `keep` changes no entry, and only the calling thread erases any.
std::vector<seek_file::Entry> SeekStore::new_entries() {
  const std::lock_guard lock(mutex_);
  std::vector<seek_file::Entry> all;
  for (const auto& [photo, checkpoints] : new_) all.push_back({photo, checkpoints});
  return all;
}

void SeekStore::drop_stored_entries() {
  std::vector<Checkpoint> stored;
  for (const auto& [photo, checkpoints] : new_entries()) {
    stored.resize(checkpoints.size());
    if (!directory_->read(photo, stored)) continue;
    const std::lock_guard lock(mutex_);
    const size_t cost = memory_for(stored.size());
    new_.erase(photo);
    unwritten -= cost, bytes -= cost, --entries;
  }
}

}  // namespace feedline::jpeg
