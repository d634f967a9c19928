#include "codecs/jpeg/scan.h"

#include "pixels/kernels.h"

namespace feedline::jpeg {

bool Scan::read(const Kernels& kernels, const Header& header, Bytes file) {
  constexpr int kFirstRestart = 0xD0, kRestartCycle = 8, kEndOfImage = 0xD9;
  constexpr size_t kSpare = kLongestBatchBytes + pixels::kSlack;
  const Bytes scan = file.subspan(header.length);
  if (scan.size() + kSpare >= UINT32_MAX / 8) return false;
  const size_t mcus = size_t(header.mcu_rows()) * header.mcu_columns();
  const size_t intervals = header.restart_interval ? (mcus - 1) / header.restart_interval + 1 : 1;

  const uint8_t *from = scan.data(), *const end = from + scan.size();
  uint8_t* to = pixels::room_for(bytes, scan.size() + kSpare);
  bounds.assign(1, 0);
  while (true) {
    kernels.unstuff(from, end, to);
    while (from < end && *from == 0xFF) ++from;  // A marker may have padding before it.
    if (from == end) return false;
    const size_t marker = *from++, finished = bounds.size();
    bounds.push_back(8 * (to - bytes.data()));
    // A block takes two bits at least. This keeps a false size from claiming a large index.
    if (finished == intervals) return marker == kEndOfImage && bounds.back() >= 2 * mcus;
    if (marker != kFirstRestart + (finished - 1) % kRestartCycle) return false;
  }
}

}  // namespace feedline::jpeg
