// The Example parser: the input is one message, parsed in a batch with two parts of itself.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "records/example.h"

using namespace feedline::records;

namespace {

constexpr size_t kMostNames = 8;

void require(bool condition) {
  if (!condition) std::abort();
}

int64_t sum(const std::vector<int64_t>& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), int64_t{0});
}

// What Python relies on when it cuts the values into rows.
void check(const Values& values, const Messages& messages, const std::vector<size_t>& malformed) {
  const size_t rows = messages.size();
  require(values.counts.size() == rows && values.kinds.size() == rows);
  require(values.steps.size() == rows && values.starts.size() == values.sizes.size());
  require(sum(values.counts) ==
          std::ssize(values.integers) + std::ssize(values.floats) + std::ssize(values.starts));
  for (size_t i = 0; i < values.starts.size(); ++i) {
    require(values.starts[i] >= 0 && values.sizes[i] >= 0);
    require(values.starts[i] + values.sizes[i] <= std::ssize(messages.data));
  }
  size_t step = 0;
  for (size_t row = 0; row < rows; ++row) {
    require(values.common_count < 0 || values.counts[row] == values.common_count);
    int64_t in_steps = 0;
    for (int64_t i = 0; i < values.steps[row]; ++i) in_steps += values.step_counts.at(step++);
    require(values.steps[row] < 0 || in_steps == values.counts[row]);
  }
  require(step == values.step_counts.size());
  for (size_t row : malformed) require(values.counts[row] == 0);
  // The first and last messages are the same, so nothing may leak from one row to the next.
  require(values.counts.front() == values.counts.back());
  require(values.kinds.front() == values.kinds.back());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const int64_t whole = size, half = whole / 2;
  const int64_t starts[] = {0, 0, half, 0}, sizes[] = {whole, half, whole - half, whole};
  const Messages messages{{data, size}, starts, sizes};

  std::set<std::string> names{"", "a"};
  for (const FeatureId& feature : list_features(messages)) {
    if (names.size() < kMostNames) names.insert(std::get<0>(feature));
  }
  // One malformed list fails its whole row, so each kind also gets a pass of its own.
  std::vector<FeatureId> wanted[4];
  for (const std::string& name : names) {
    for (uint8_t kind : {kBytes, kFloat, kInt64}) {
      wanted[0].emplace_back(name, kind, true);
      wanted[kind].emplace_back(name, kind, false);
    }
  }
  for (const auto& pass : wanted) {
    const Parsed parsed = parse_examples(messages, pass);
    for (const Values& values : parsed.features) check(values, messages, parsed.malformed);
  }
  return 0;
}
