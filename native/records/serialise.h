// Writes Example messages, byte for byte as protobuf does.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "records/example.h"

namespace feedline::records {

struct NewFeature {
  std::span<const uint8_t> name;
  Kind kind;
  // Each string of a bytes list, or the memory of float or int64 arrays.
  std::vector<std::span<const uint8_t>> values;
};

size_t example_size(std::span<const NewFeature> features);

// Features keep their order. `out` has `example_size(features)` bytes.
void write_example(std::span<const NewFeature> features, std::span<uint8_t> out);

}  // namespace feedline::records
