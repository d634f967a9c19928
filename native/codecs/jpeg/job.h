// One image on its way from bits to output. Each row of MCUs in the window is a run, which starts
// at the nearest known checkpoint or else where the run before it ended. So on first sight an image
// keeps one lane busy, and with an index or restart markers it keeps them all busy.
#pragma once

#include <optional>
#include <vector>

#include "codecs/jpeg/decoder.h"
#include "codecs/jpeg/orientation.h"
#include "codecs/jpeg/scan.h"
#include "codecs/jpeg/window.h"
#include "pixels/painter.h"
#include "simd/dispatch.h"

namespace feedline::jpeg {

struct Run {
  int last_row;         // It ends at the window's right edge in this row of MCUs.
  int row, column;      // The next MCU,
  Checkpoint state;     // and how to decode it.
  int count = 0;        // The batch: its MCUs,
  bool wanted = false;  // whether any is in the window,
  uint32_t limit = 0;   // and the end of the bits that it may use.
};

class Job {
 public:
  // These two come before and after each set of tasks.
  void configure(const simd::Kernels&, const Options&, const pixels::Style&);
  void rest() { painter_.reset(); }

  // Returns false to decline the file, which is not needed after this.
  bool begin(Task&, Bytes file);

  // The next run, if it can start now.
  std::optional<Run> next_run();

  // These two return false for irregular data.
  bool begin_batch(Run&);
  bool end_batch(Run&, int16_t* coefficients);

  // If the run has reached its end, passes on the rows that are now complete, and returns true.
  bool end_run(const Run&);

  bool complete() const { return finished_row_ == mcus_.bottom(); }
  void finish();

  const Header& header() const { return *task_->header; }
  const uint8_t* data() const { return scan_.bytes.data(); }
  size_t held_bytes() const { return turned_.size(); }
  size_t scratch_bytes() const { return scan_.bytes.size() + window_.bytes(); }

 private:
  // Returns false if only the first is known.
  bool load_checkpoints(Bytes file);
  Checkpoint& checkpoint(int row, int column) {
    return checkpoints_[size_t(row) * segments_ + (column >> segment_shift_)];
  }

  const simd::Kernels* kernels_;
  Options options_;
  const pixels::Style* style_;
  std::optional<pixels::Painter> painter_;

  Task* task_;
  Scan scan_;
  Window window_;
  pixels::Rect mcus_;
  int columns_, segments_,
      segment_shift_;  // MCUs and segments in a row; log2 of MCUs in a segment.
  std::vector<Checkpoint> checkpoints_;
  Fingerprint fingerprint_;
  bool learned_;
  int next_row_, finished_row_, rows_in_flight_;
  unsigned ended_;   // A bit for each run that has ended, from `finished_row_` on.
  Checkpoint tail_;  // Where the run before `next_row_` ended.

  // A photo that has to be turned is collected here first.
  Turn turn_{1};
  std::vector<uint8_t> turned_;
  pixels::Image stored_;
  int stored_rows_;
};

}  // namespace feedline::jpeg
