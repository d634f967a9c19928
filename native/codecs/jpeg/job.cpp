#include "codecs/jpeg/job.h"

#include <algorithm>
#include <bit>

namespace feedline::jpeg {
namespace {

// The largest reduction that leaves the resampler at least two pixels for each that it makes.
int shrink_for(const pixels::View& view) {
  const int ratio =
      std::min(view.window.height / view.scaled_height, view.window.width / view.scaled_width);
  return std::bit_floor(unsigned(std::clamp(ratio / 2, 1, 8)));
}

}  // namespace

void Job::configure(const simd::Kernels& kernels, const Options& options,
                    const pixels::Style& style) {
  kernels_ = &kernels, options_ = options, style_ = &style;
}

bool Job::begin(Task& task, Bytes file) {
  task_ = &task;
  if (!scan_.read(kernels_->jpeg, header(), file)) return false;
  options_.lap(kScan);
  if (!painter_) painter_.emplace(kernels_->pixels, *style_, pixels::kUint8, options_.channels);

  turn_ = Turn(options_.orient ? header().orientation : 1);
  const int shrink =
      options_.reduce && task.view.method != pixels::kNearest ? shrink_for(task.view) : 1;
  int height = header().height, width = header().width;
  if (turn_.transpose) std::swap(height, width);
  // A reduced image ends in a pixel that reaches past the edge, and a flip brings that to the
  // start.
  pixels::View view = task.view;
  if (turn_.flip_rows) view.window.top += -height & (shrink - 1);
  if (turn_.flip_columns) view.window.left += -width & (shrink - 1);
  const pixels::Rect upright = painter_->begin(view, task.out, shrink);

  options_.lap(kPaint);

  learned_ = false, mcus_ = {}, stored_ = {};
  next_row_ = finished_row_ = ended_ = stored_rows_ = 0;
  if (upright.empty()) return true;

  const pixels::Rect part =
      turn_.stored(upright, (height - 1) / shrink + 1, (width - 1) / shrink + 1);
  const bool seekable = load_checkpoints(file);
  options_.lap(kScan);
  rows_in_flight_ = seekable ? kStreams + 1 : 1;
  window_.begin(kernels_->jpeg, kernels_->pixels.lanes, header(), part, shrink, options_.channels,
                rows_in_flight_, options_.fast_dct && shrink == 1);
  mcus_ = window_.mcus();
  next_row_ = finished_row_ = mcus_.top;
  if (turn_.any()) {
    const ptrdiff_t plane = ptrdiff_t(part.height) * part.width;
    stored_ = {pixels::room_for(turned_, plane * options_.channels),
               pixels::kUint8,
               part.height,
               part.width,
               options_.channels,
               part.width,
               1,
               plane};
  }
  return true;
}

bool Job::load_checkpoints(Bytes file) {
  segment_shift_ = std::countr_zero(unsigned(segment_mcus(header().mcu())));
  columns_ = header().mcu_columns();
  segments_ = ((columns_ - 1) >> segment_shift_) + 1;
  checkpoints_.assign(size_t(header().mcu_rows()) * segments_, {});
  bool seekable = header().restart_interval;
  if (options_.seek) {
    fingerprint_ = Fingerprint::of(file);
    learned_ = !options_.seek->fetch(task_->id, fingerprint_, checkpoints_);
    seekable |= !learned_;
  }
  // A restart marker at the start of a segment is a checkpoint that needs no decoding.
  for (size_t i = 0; i + 1 < scan_.bounds.size(); ++i) {
    const int mcu = i * header().restart_interval, row = mcu / columns_, column = mcu % columns_;
    if (column % (1 << segment_shift_) == 0) checkpoint(row, column) = {scan_.bounds[i]};
  }
  return seekable;
}

std::optional<Run> Job::next_run() {
  if (next_row_ == mcus_.bottom() || next_row_ - finished_row_ == rows_in_flight_) return {};
  const int row = next_row_;
  const Checkpoint* start = &checkpoint(row, mcus_.left);
  // The first checkpoint of all is always known.
  const Checkpoint* floor =
      row == mcus_.top ? checkpoints_.data() : &checkpoint(row - 1, mcus_.right() - 1) + 1;
  while (start > floor && !start->known()) --start;
  if (start->known()) {
    const int index = start - checkpoints_.data();
    return Run{next_row_++, index / segments_, index % segments_ << segment_shift_, *start};
  }
  if (finished_row_ < row) return {};
  return Run{next_row_++, row - 1, mcus_.right(), tail_};
}

bool Job::begin_batch(Run& run) {
  if (run.column == columns_) ++run.row, run.column = 0;
  const int segment = 1 << segment_shift_, inside = run.column % segment;
  run.count =
      std::min(segment - inside, (run.row == run.last_row ? mcus_.right() : columns_) - run.column);
  run.limit = scan_.bounds[1];
  if (const int interval = header().restart_interval) {
    const int mcu = run.row * columns_ + run.column;
    if (mcu % interval == 0) run.state = {scan_.bounds[mcu / interval]};
    run.count = std::min(run.count, interval - mcu % interval);
    run.limit = scan_.bounds[mcu / interval + 1];
  }
  if (Checkpoint& here = checkpoint(run.row, run.column); !inside && !here.known()) {
    here = run.state;
    learned_ = true;
  }
  run.wanted = run.row == run.last_row && run.column + run.count > mcus_.left;
  return run.state.bit <= run.limit;
}

bool Job::end_batch(Run& run, int16_t* coefficients) {
  const Mcu mcu = header().mcu();
  int marks = kDcMark;
  // Each block holds its DC as a difference from the one before.
  const auto predict = [&](int block, int dc) {
    int16_t& first = coefficients[block * kBlock];
    marks &= first + kDcMark / 2;
    dc += first - kDcMark;
    first = run.wanted ? dc : 0;
    return dc;
  };
  int dc = run.state.dc[0];
  const int first = Lanes::first_block(mcu, 0, run.count);
  if (mcu.down == 1) {
    for (int i = 0; i < run.count * mcu.across; ++i) dc = predict(first + i, dc);
  } else {
    for (int i = first; i < first + 2 * run.count; i += 2) {
      constexpr int kBelow = kSegmentWidth / 8;
      for (const int block : {i, i + 1, i + kBelow, i + kBelow + 1}) dc = predict(block, dc);
    }
  }
  run.state.dc[0] = dc;
  for (int c = 1; c < mcu.components; ++c) {
    const int start = Lanes::first_block(mcu, mcu.down + c - 1, run.count);
    dc = run.state.dc[c];
    for (int i = 0; i < run.count; ++i) dc = predict(start + i, dc);
    run.state.dc[c] = dc;
  }
  if (!marks || run.state.bit > run.limit) return false;
  run.column += run.count;
  if (!run.wanted) return true;
  options_.lap(kHuffman);
  const bool real = window_.add(coefficients, run.row, run.column - run.count, run.count);
  options_.lap(kInverseDct);
  return real;
}

bool Job::end_run(const Run& run) {
  if (run.row != run.last_row || run.column != mcus_.right()) return false;
  if (run.row + 1 == next_row_) tail_ = run.state;
  for (ended_ |= 1 << (run.row - finished_row_); ended_ & 1; ended_ >>= 1) {
    const pixels::Image rows = window_.take(finished_row_++);
    options_.lap(kColour);
    if (rows.height == 0) continue;
    if (turn_.any()) {
      kernels_->pixels.gather[pixels::kUint8](
          rows, stored_.cut({stored_rows_, 0, rows.height, rows.width}));
      stored_rows_ += rows.height;
    } else {
      painter_->push(rows, true);
    }
    options_.lap(kPaint);
  }
  return true;
}

void Job::finish() {
  if (stored_rows_) painter_->push(turn_.upright(stored_));
  turned_ = std::vector<uint8_t>();
  painter_->finish();
  options_.lap(kPaint);
  if (options_.seek && learned_) options_.seek->keep(task_->id, fingerprint_, checkpoints_);
  task_->done = true;
}

}  // namespace feedline::jpeg
