#include "records/example.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "records/wire.h"

// Example         {1: Features}
// SequenceExample {1: Features, 2: FeatureLists}
// Features        {1: repeated entry {1: name, 2: Feature}}
// FeatureLists    {1: repeated entry {1: name, 2: FeatureList {1: repeated Feature}}}
// Feature         {one of 1: BytesList, 2: FloatList, 3: Int64List}, each {1: repeated value}

namespace feedline::records {
namespace {

using wire::Bytes;
using wire::each_field;
using wire::each_nested;
using wire::Field;

constexpr uint32_t kItem = 1, kName = 1, kValue = 2, kFeatures = 1, kFeatureLists = 2;

// Calls `visit(name, is_list, entry)` on each entry of the message's two maps.
template <typename Visit>
bool each_entry(Bytes message, Visit visit) {
  return each_field(message, [&](Field map) {
    if (map.type != wire::kDelimited || (map.number != kFeatures && map.number != kFeatureLists)) {
      return true;
    }
    return each_nested(map.bytes, kItem, [&](Bytes entry) {
      std::string_view name;
      const auto note = [&](Bytes text) {
        name = {reinterpret_cast<const char*>(text.data()), text.size()};
        return true;
      };
      return each_nested(entry, kName, note) && visit(name, map.number == kFeatureLists, entry);
    });
  });
}

// Calls `visit(kind, list)` on each list of a Feature.
template <typename Visit>
bool each_list(Bytes feature, Visit visit) {
  return each_field(feature, [&](Field list) {
    return list.type != wire::kDelimited || list.number > kInt64 ||
           visit(Kind(list.number), list.bytes);
  });
}

// Calls `visit` on the Feature of each step of a feature list's entry.
template <typename Visit>
bool each_step(Bytes entry, Visit visit) {
  return each_nested(entry, kValue, [&](Bytes list) { return each_nested(list, kItem, visit); });
}

// Appends one feature of one message after another to a `Values`.
class Collector {
 public:
  Collector(Values& values, Kind kind, const Messages& messages)
      : values_(values), kind_(kind), base_(messages.data.data()) {
    values.counts.reserve(messages.size());
    values.kinds.reserve(messages.size());
    values.steps.reserve(messages.size());
  }

  void begin_row() {
    row_start_ = size();
    row_first_step_ = values_.step_counts.size();
    found_ = kNone;
    is_list_ = false;
  }

  bool add_feature(Bytes entry) {
    return each_nested(entry, kValue, [&](Bytes part) { return merge(part, row_start_, found_); });
  }

  bool add_feature_list(Bytes entry) {
    is_list_ = true;
    return each_step(entry, [&](Bytes feature) {
      const size_t start = size();
      Kind kind = kNone;
      if (!merge(feature, start, kind)) return false;
      values_.step_counts.push_back(size() - start);
      if (kind != kNone && (found_ == kNone || found_ == kind_)) found_ = kind;
      return true;
    });
  }

  void end_row(bool well_formed) {
    if (!well_formed || (found_ != kind_ && found_ != kNone)) {
      truncate(row_start_);
      values_.step_counts.resize(row_first_step_);
      is_list_ = false;
    }
    const int64_t count = size() - row_start_;
    const int64_t steps = values_.step_counts.size() - row_first_step_;
    const bool alike = values_.counts.empty() || values_.common_count == count;
    values_.common_count = alike && well_formed && found_ == kind_ && !is_list_ ? count : -1;
    values_.counts.push_back(count);
    values_.kinds.push_back(well_formed ? found_ : kNone);
    values_.steps.push_back(is_list_ ? steps : -1);
  }

 private:
  // Only the vectors of `kind_` are ever filled.
  size_t size() const {
    return values_.integers.size() + values_.floats.size() + values_.starts.size();
  }

  void truncate(size_t size) {
    if (kind_ == kInt64) values_.integers.resize(size);
    if (kind_ == kFloat) values_.floats.resize(size);
    if (kind_ == kBytes) values_.starts.resize(size), values_.sizes.resize(size);
  }

  // A list continues one of the same kind before it, and replaces one of another kind.
  bool merge(Bytes feature, size_t start, Kind& found) {
    return each_list(feature, [&](Kind kind, Bytes list) {
      if (kind != found) truncate(start);
      found = kind;
      return kind != kind_ ||
             each_field(list, [&](Field item) { return item.number != kItem || add(item); });
    });
  }

  // Numbers come packed or one to a field, which differ only in their tags.
  bool add(Field item) {
    const bool delimited = item.type == wire::kDelimited;
    if (kind_ == kBytes && delimited) {
      values_.starts.push_back(item.bytes.data() - base_);
      values_.sizes.push_back(item.bytes.size());
    } else if (kind_ == kFloat && (delimited || item.type == wire::kFixed32)) {
      if (item.bytes.size() % sizeof(float) != 0) return false;
      if (item.bytes.empty()) return true;
      const size_t before = values_.floats.size();
      values_.floats.resize(before + item.bytes.size() / sizeof(float));
      std::memcpy(&values_.floats[before], item.bytes.data(), item.bytes.size());
    } else if (kind_ == kInt64 && (delimited || item.type == wire::kVarint)) {
      for (uint64_t value; !item.bytes.empty();) {
        if (!wire::take_varint(item.bytes, value)) return false;
        values_.integers.push_back(static_cast<int64_t>(value));
      }
    }
    return true;
  }

  Values& values_;
  const Kind kind_;
  const uint8_t* const base_;
  size_t row_start_ = 0, row_first_step_ = 0;
  Kind found_ = kNone;
  bool is_list_ = false;
};

}  // namespace

Parsed parse_examples(const Messages& messages, std::span<const FeatureId> wanted) {
  // A name's last entry among the current message's features, and among its feature lists.
  using Entries = std::array<std::optional<Bytes>, 2>;
  std::unordered_map<std::string_view, Entries> by_name;
  std::vector<Entries*> entries;
  std::vector<Collector> collectors;
  Parsed parsed{std::vector<Values>(wanted.size()), {}};
  for (size_t i = 0; i < wanted.size(); ++i) {
    entries.push_back(&by_name[std::get<0>(wanted[i])]);
    collectors.emplace_back(parsed.features[i], Kind(std::get<1>(wanted[i])), messages);
  }

  for (size_t row = 0; row < messages.size(); ++row) {
    for (Entries* each : entries) *each = {};
    bool ok = each_entry(messages[row], [&](std::string_view name, bool is_list, Bytes entry) {
      if (const auto at = by_name.find(name); at != by_name.end()) at->second[is_list] = entry;
      return true;
    });
    for (size_t i = 0; i < wanted.size(); ++i) {
      const auto& [feature, list] = *entries[i];
      collectors[i].begin_row();
      if (feature && !std::get<2>(wanted[i])) {
        ok = ok && collectors[i].add_feature(*feature);
      } else if (list) {
        ok = ok && collectors[i].add_feature_list(*list);
      }
    }
    for (Collector& collector : collectors) collector.end_row(ok);
    if (!ok) parsed.malformed.push_back(row);
  }
  return parsed;
}

std::set<FeatureId> list_features(const Messages& messages) {
  using Id = std::tuple<std::string_view, uint8_t, bool>;
  std::set<Id> found;
  std::vector<Id> in_row;
  for (size_t row = 0; row < messages.size(); ++row) {
    in_row.clear();
    const bool ok = each_entry(messages[row], [&](auto name, bool is_list, Bytes entry) {
      Kind last = kNone;
      const auto note = [&](Bytes feature) {
        return each_list(feature, [&](Kind kind, Bytes) { return last = kind, true; });
      };
      if (!(is_list ? each_step(entry, note) : each_nested(entry, kValue, note))) return false;
      in_row.emplace_back(name, last, is_list);
      return true;
    });
    if (ok) found.insert(in_row.begin(), in_row.end());
  }
  std::set<FeatureId> owned;
  for (const auto& [name, kind, is_list] : found) owned.emplace(name, kind, is_list);
  return owned;
}

}  // namespace feedline::records
