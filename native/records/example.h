// Parses batches of Example and SequenceExample messages into a column per feature.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace feedline::records {

// The field numbers of Feature's three lists.
enum Kind : uint8_t { kNone = 0, kBytes = 1, kFloat = 2, kInt64 = 3 };

// A name, a Kind, and whether this is one of a SequenceExample's feature lists.
using FeatureId = std::tuple<std::string, uint8_t, bool>;

// Message `i` is `sizes[i]` bytes at `starts[i]`, and lies inside `data`.
struct Messages {
  std::span<const uint8_t> data;
  std::span<const int64_t> starts, sizes;

  std::span<const uint8_t> operator[](size_t i) const { return data.subspan(starts[i], sizes[i]); }
  size_t size() const { return starts.size(); }
};

// One feature of every message.
struct Values {
  // The values end to end, in the vectors of the kind asked for. Strings are ranges of the data.
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<int64_t> starts, sizes;

  // By message: the number of values; the kind found, where another than that asked for gives no
  // values; and the number of steps of a feature list, or -1 for anything else.
  std::vector<int64_t> counts;
  std::vector<uint8_t> kinds;
  std::vector<int64_t> steps;
  // The number of values in each step, for all messages end to end.
  std::vector<int64_t> step_counts;

  // The count that all messages share, if they all have a plain feature of the right kind, or -1.
  int64_t common_count = -1;
};

struct Parsed {
  std::vector<Values> features;
  std::vector<size_t> malformed;  // These messages have no values in any feature.
};

// A plain feature that a message lacks is looked for among its feature lists too. Repeated names
// and split fields resolve as in protobuf. The insides of features not asked for go unchecked.
Parsed parse_examples(const Messages& messages, std::span<const FeatureId> wanted);

// Every feature of the messages, once for each kind that it appears with.
std::set<FeatureId> list_features(const Messages& messages);

}  // namespace feedline::records
