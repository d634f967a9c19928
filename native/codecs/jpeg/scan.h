// A JPEG's coded bits, without the stuffed bytes and restart markers between them.
#pragma once

#include <vector>

#include "codecs/jpeg/header.h"
#include "codecs/jpeg/kernels.h"

namespace feedline::jpeg {

struct Scan {
  // Followed by `kLongestBatchBytes` spare ones, so a batch that starts inside cannot leave them.
  std::vector<uint8_t> bytes;
  // The first bit of each restart interval, then the end of the last.
  std::vector<uint32_t> bounds;

  // Checks the markers of the whole scan, so that whether a file is accepted does not depend on
  // the window. Returns false if it is truncated, or has markers that do not belong.
  bool read(const Kernels&, const Header&, Bytes file);
};

}  // namespace feedline::jpeg
