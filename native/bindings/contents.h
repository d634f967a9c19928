// The encoded files of a chunk, as the codecs take them.
#pragma once

#include <span>
#include <vector>

#include "bindings/bindings.h"
#include "files/heads.h"

namespace feedline::bindings {

// What is at hand of each file: from `Heads`, a tuple of `bytes`, or the arrays of a `Blobs`.
inline std::vector<files::Heads::Bytes> contents_of(nanobind::handle source,
                                                    const files::Heads* heads) {
  namespace nb = nanobind;
  std::vector<files::Heads::Bytes> contents;
  if (heads) {
    for (size_t i = 0; i < heads->count(); ++i) contents.push_back(heads->held(i));
    return contents;
  }
  const auto files = nb::cast<nb::tuple>(source);
  if (files.empty() || nb::isinstance<nb::bytes>(files[0])) {
    for (nb::handle file : files) {
      const auto bytes = nb::cast<nb::bytes>(file);
      contents.emplace_back(static_cast<const uint8_t*>(bytes.data()), bytes.size());
    }
    return contents;
  }
  const auto data = nb::cast<Vector<const uint8_t>>(files[0], false);
  const auto starts = nb::cast<Vector<const int64_t>>(files[1]);
  const auto sizes = nb::cast<Vector<const int64_t>>(files[2]);
  require_inside(data.size(), starts, sizes);
  for (size_t i = 0; i < starts.size(); ++i) {
    contents.emplace_back(data.data() + starts(i), size_t(sizes(i)));
  }
  return contents;
}

}  // namespace feedline::bindings
