#include "codecs/jpeg/decoder.h"

#include <algorithm>

#include <memory>

#include "codecs/jpeg/job.h"

namespace feedline::jpeg {
namespace {

// No further image is begun while this much is held for photos that have to be turned.
constexpr size_t kMostHeld = 48 << 20;
// A thread keeps up to this much scratch memory between calls.
constexpr size_t kMostKept = 4 << 20;

// Keeps the lanes supplied with runs. Each open job has a lane, so `kStreams` jobs are enough.
class Decoder {
 public:
  void decode(std::span<Task> tasks, const Options& options, const pixels::Style& style) {
    const simd::Kernels& kernels = simd::active();
    options_ = &options;
    for (Slot& slot : slots_) slot.job.configure(kernels, options, style);
    for (int lane = 0; lane < kStreams; ++lane) lanes_.park(lane);
    // The longest go first, so that the lanes run dry at about the same time.
    waiting_.clear();
    for (Task& task : tasks) waiting_.push_back(&task);
    std::ranges::sort(waiting_, {}, [](const Task* task) {
      return task->size * task->view.window.bottom() / task->header->height;
    });
    for (supply(); std::ranges::any_of(slots_, &Slot::open); supply()) {
      while (advance(kernels.jpeg.run_lanes(lanes_))) {
      }
    }
    for (Slot& slot : slots_) slot.job.rest();
  }

  size_t scratch_bytes() const {
    size_t total = file_.size();
    for (const Slot& slot : slots_) total += slot.job.scratch_bytes() + slot.job.held_bytes();
    return total;
  }

 private:
  struct Slot {
    bool open = false;
    Job job;
    const Tables* tables = nullptr;
  };

  struct Stream {
    Slot* slot = nullptr;
    Run run;
  };

  // Gives idle lanes a run: from an open job if possible, since its tables are in the cache.
  void supply() {
    for (int lane = 0; lane < kStreams; ++lane) {
      while (!streams_[lane].slot) {
        const bool started =
            std::ranges::any_of(slots_, [&](Slot& slot) { return start_run(lane, slot); });
        if (!started && !open_job()) return;
      }
    }
  }

  bool start_run(int lane, Slot& slot) {
    const auto run = slot.open ? slot.job.next_run() : std::nullopt;
    if (!run) return false;
    streams_[lane].slot = &slot, streams_[lane].run = *run;
    if (!start_batch(lane)) close(slot);
    return true;
  }

  bool open_job() {
    size_t held = 0;
    for (const Slot& slot : slots_) held += slot.open ? slot.job.held_bytes() : 0;
    if (waiting_.empty() || held > kMostHeld) return false;
    options_->lap(kHuffman);
    Task& task = *waiting_.back();
    waiting_.pop_back();
    Slot& slot = *std::ranges::find(slots_, false, &Slot::open);
    slot.tables = tables_for(*task.header);
    options_->lap(kTables);
    const Bytes file = slot.tables ? content_of(task) : Bytes();
    if (file.empty() || !slot.job.begin(task, file)) return true;
    slot.open = !slot.job.complete();
    if (!slot.open) slot.job.finish();
    return true;
  }

  // A file that is read only now stays in the processor's cache. It is empty if it has changed.
  Bytes content_of(const Task& task) {
    if (task.held.size() == task.size) return task.held;
    const std::span room(pixels::room_for(file_, task.size + 1), task.size + 1);
    return options_->heads->read(task.number, room) ? room.first(task.size) : Bytes();
  }

  // Most encoders use the standard's tables, so images often share them.
  const Tables* tables_for(const Header& header) {
    for (const Tables& tables : tables_) {
      if (tables.matches(header)) return &tables;
    }
    Tables& spare = *std::ranges::find_if(tables_, [&](const Tables& tables) {
      return std::ranges::none_of(slots_,
                                  [&](Slot& slot) { return slot.open && slot.tables == &tables; });
    });
    return spare.build(header) ? &spare : nullptr;
  }

  bool start_batch(int lane) {
    auto& [slot, run] = streams_[lane];
    if (!slot->job.begin_batch(run)) return false;
    lanes_.start(lane, *slot->tables, slot->job.data(), run.state.bit,
                 Lanes::first_position(slot->job.header().sampling, run.wanted, run.count));
    return true;
  }

  // Deals with a lane that has stopped. Returns true if it goes on with the same run.
  bool advance(int lane) {
    if (lanes_.search(lane)) return true;
    auto& [slot, run] = streams_[lane];
    Job& job = slot->job;
    run.state.bit = lanes_.bit[lane];
    if (lanes_.position[lane] != Lanes::last_position(job.header().sampling, run.wanted) ||
        !job.end_batch(run, lanes_.coefficients[lane])) {
      close(*slot);
      return false;
    }
    if (!job.end_run(run)) {
      if (start_batch(lane)) return true;
      close(*slot);
    } else if (job.complete()) {
      job.finish();
      close(*slot);
    } else {
      release(lane);
    }
    return false;
  }

  void close(Slot& slot) {
    slot.open = false;
    for (int lane = 0; lane < kStreams; ++lane) {
      if (streams_[lane].slot != &slot) continue;
      std::ranges::fill(lanes_.coefficients[lane], 0);
      release(lane);
    }
  }

  void release(int lane) {
    streams_[lane].slot = nullptr;
    lanes_.park(lane);
  }

  const Options* options_;
  Lanes lanes_;
  Stream streams_[kStreams];
  Slot slots_[kStreams];
  Tables tables_[kStreams];
  std::vector<Task*> waiting_;
  std::vector<uint8_t> file_;
};

}  // namespace

void decode(std::span<Task> tasks, const Options& options, const pixels::Style& style) {
  if (tasks.empty()) return;
  // Fresh memory would cost more in page faults than a small chunk costs to decode.
  thread_local std::unique_ptr<Decoder> kept;
  auto decoder = kept ? std::move(kept) : std::make_unique<Decoder>();
  decoder->decode(tasks, options, style);
  if (decoder->scratch_bytes() <= kMostKept) kept = std::move(decoder);
}

}  // namespace feedline::jpeg
