#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>

#include "bindings/bindings.h"
#include "records/crc32c.h"
#include "records/example.h"
#include "records/framing.h"

namespace nb = nanobind;
using namespace feedline::records;

namespace {

using feedline::bindings::Unlocked;
using feedline::bindings::Vector;
using Data = Vector<const uint8_t>;
using Int64s = Vector<const int64_t>;

Bytes span_of(const Data& data) { return {data.data(), data.size()}; }
Bytes span_of(const nb::bytes& data) {
  return {static_cast<const uint8_t*>(data.data()), data.size()};
}

Messages ranges_of(const Data& data, const Int64s& starts, const Int64s& sizes) {
  feedline::bindings::require_inside(data.size(), starts, sizes);
  return {span_of(data), {starts.data(), starts.size()}, {sizes.data(), sizes.size()}};
}

auto bounds(Data data) {
  auto* found = new std::vector<int64_t>;
  nb::capsule owner(found, [](void* p) noexcept { delete static_cast<std::vector<int64_t>*>(p); });
  {
    const Unlocked unlocked;
    *found = find_records(span_of(data));
  }
  return nb::ndarray<nb::numpy, int64_t>(found->data(), {found->size()}, owner);
}

std::vector<size_t> damaged(Data data, Int64s starts, Int64s sizes) {
  const Messages records = ranges_of(data, starts, sizes);
  const Unlocked unlocked;
  std::vector<size_t> rows;
  for (size_t row = 0; row < records.size(); ++row) {
    if (!is_intact(records[row])) rows.push_back(row);
  }
  return rows;
}

nb::bytes framed(nb::bytes payload) {
  nb::bytes record(nullptr, kHeaderBytes + payload.size() + kFooterBytes);
  // Nothing else refers to the new object yet, so it may still be written.
  frame(span_of(payload), {const_cast<uint8_t*>(span_of(record).data()), record.size()});
  return record;
}

auto parse(Data data, Int64s starts, Int64s sizes,
           const std::vector<std::tuple<nb::bytes, uint8_t, bool>>& features) {
  const Messages messages = ranges_of(data, starts, sizes);
  std::vector<FeatureId> wanted;
  for (const auto& [name, kind, is_list] : features) {
    wanted.emplace_back(std::string(name.c_str(), name.size()), kind, is_list);
  }
  const Unlocked unlocked;
  Parsed parsed = parse_examples(messages, wanted);
  return std::pair(std::move(parsed.features), std::move(parsed.malformed));
}

nb::list features(Data data, Int64s starts, Int64s sizes) {
  nb::list found;
  for (const auto& [name, kind, is_list] : list_features(ranges_of(data, starts, sizes))) {
    found.append(nb::make_tuple(nb::bytes(name.data(), name.size()), kind, is_list));
  }
  return found;
}

void gather(Data data, Int64s starts, Int64s sizes, Vector<uint8_t> out) {
  const Messages ranges = ranges_of(data, starts, sizes);
  const Unlocked unlocked;
  size_t at = 0;
  for (size_t i = 0; i < ranges.size(); at += ranges[i++].size()) {
    if (ranges[i].size() > out.size() - at) throw std::invalid_argument("out is too short");
    std::copy(ranges[i].begin(), ranges[i].end(), out.data() + at);
  }
}

// A property that shows a vector as an array, which keeps its `Values` alive.
template <typename T>
auto as_array(std::vector<T> Values::* member) {
  return [member](Values& values) {
    return nb::ndarray<nb::numpy, T>((values.*member).data(), {(values.*member).size()});
  };
}

}  // namespace

void feedline::bindings::records(nb::module_ m) {
  m.def("crc32c", [](nb::bytes data, bool portable) {
    return portable ? crc32c_portable(span_of(data)) : crc32c(span_of(data));
  });
  m.def("payload_length", [](nb::bytes header) { return payload_length(span_of(header)); });
  m.def("bounds", &bounds);
  m.def("damaged", &damaged);
  m.def("framed", &framed);
  m.def("parse", &parse);
  m.def("features", &features);
  m.def("gather", &gather);
  nb::class_<Values>(m, "Values")
      .def_prop_ro("integers", as_array(&Values::integers))
      .def_prop_ro("floats", as_array(&Values::floats))
      .def_prop_ro("starts", as_array(&Values::starts))
      .def_prop_ro("sizes", as_array(&Values::sizes))
      .def_prop_ro("counts", as_array(&Values::counts))
      .def_prop_ro("kinds", as_array(&Values::kinds))
      .def_prop_ro("steps", as_array(&Values::steps))
      .def_prop_ro("step_counts", as_array(&Values::step_counts))
      .def_ro("common_count", &Values::common_count);
}
