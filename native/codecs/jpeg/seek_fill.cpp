#include "codecs/jpeg/seek_fill.h"

#include <algorithm>
#include <deque>

namespace feedline::jpeg {
namespace {

// Stands between the decoder and the store for one call. It holds what is learned of the photos
// that the store lacks, and knows each by the place of its task.
class Drafts : public SeekIndex {
 public:
  struct Draft {
    Fingerprint photo;
    std::vector<Checkpoint> checkpoints;  // Empty if there is nothing to store.
  };

  Drafts(SeekStore& store, size_t tasks) : all(tasks), store_(store) {}

  bool fetch(int64_t id, Fingerprint photo, std::span<Checkpoint> checkpoints) override {
    Draft& draft = all[id];
    if (!draft.checkpoints.empty()) {
      if (!fits(draft, photo, checkpoints)) return false;
      std::ranges::copy(draft.checkpoints, checkpoints.begin());
      return true;
    }
    if (store_.fetch(id, photo, checkpoints)) return true;
    if (store_.has_room_for(checkpoints.size()))
      draft = {photo, std::vector<Checkpoint>(checkpoints.size())};
    return false;
  }

  void keep(int64_t id, Fingerprint photo, std::span<const Checkpoint> checkpoints) override {
    if (fits(all[id], photo, checkpoints))
      std::ranges::copy(checkpoints, all[id].checkpoints.begin());
  }

  std::vector<Draft> all;

 private:
  // A file may be replaced between the two passes.
  static bool fits(const Draft& draft, Fingerprint photo, std::span<const Checkpoint> checkpoints) {
    return draft.photo == photo && draft.checkpoints.size() == checkpoints.size();
  }

  SeekStore& store_;
};

// A window that takes the decoder past every unknown checkpoint. The last column does, unless a
// restart marker inside a row lets it jump.
pixels::Rect unknown_part(const Header& header, std::span<const Checkpoint> checkpoints) {
  const size_t known =
      std::ranges::find(checkpoints, false, &Checkpoint::known) - checkpoints.begin();
  const int row = known / (checkpoints.size() / header.mcu_rows());
  const int top = std::min(row * 8 * header.mcu().down, header.height);
  const int left = header.restart_interval % header.mcu_columns() ? 0 : header.width - 1;
  return {top, left, header.height - top, header.width - left};
}

}  // namespace

void decode_and_index(std::span<Task> tasks, Options options, const pixels::Style& style,
                      SeekStore& store) {
  Drafts drafts(store, tasks.size());
  options.seek = &drafts;
  for (size_t i = 0; i < tasks.size(); ++i) tasks[i].id = i;
  decode(tasks, options, style);

  // These are tasks of their own, so damage outside a window cannot fail its sample.
  std::vector<Task> rests;
  std::deque<std::vector<uint8_t>> unused;
  for (const Task& task : tasks) {
    const auto& checkpoints = drafts.all[task.id].checkpoints;
    if (!task.done || checkpoints.empty()) continue;
    const pixels::Rect window = unknown_part(*task.header, checkpoints);
    if (window.empty()) continue;
    const int height = window.height, width = window.width;
    Task& rest = rests.emplace_back(task);
    rest.view = {window, 0, height, width, {0, 0, height, width}, 0};
    // No one looks at the pixels, so all rows go to one place.
    rest.out = {unused.emplace_back(width).data(), pixels::kUint8, height, width, 1, 0, 1, 1};
  }
  options.channels = 1, options.orient = options.reduce = false;
  decode(rests, options, {});

  for (const Task& task : tasks) {
    const auto& [photo, checkpoints] = drafts.all[task.id];
    if (task.done && !checkpoints.empty()) store.keep(task.id, photo, checkpoints);
  }
}

}  // namespace feedline::jpeg
