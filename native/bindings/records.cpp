#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cerrno>
#include <numeric>
#include <stdexcept>

#include "bindings/bindings.h"
#include "records/crc32c.h"
#include "records/example.h"
#include "records/framing.h"
#include "records/serialise.h"
#include "records/tar.h"

namespace nb = nanobind;
namespace tar = feedline::tar;
using namespace feedline::records;

namespace {

using feedline::bindings::Unlocked;
using feedline::bindings::Vector;
using Data = Vector<const uint8_t>;
using Int64s = Vector<const int64_t>;

constexpr size_t kWorthUnlocking = 1 << 17;  // Bytes. Taking the GIL back can take longer.
constexpr size_t kTarReadBytes = 4096;       // A few headers, with the small members between them.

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

using StoredFeature = std::tuple<nb::bytes, uint8_t, std::vector<std::variant<nb::bytes, Data>>>;
using Record = std::variant<nb::bytes, std::vector<StoredFeature>>;

nb::bytes framed(const std::vector<Record>& records) {
  std::vector<std::vector<NewFeature>> examples(records.size());
  std::vector<Bytes> payloads(records.size());
  std::vector<size_t> sizes(records.size(), kHeaderBytes + kFooterBytes);
  for (size_t i = 0; i < records.size(); ++i) {
    if (const auto* payload = std::get_if<nb::bytes>(&records[i])) {
      payloads[i] = span_of(*payload);
    } else {
      for (const auto& [name, kind, values] : std::get<1>(records[i])) {
        examples[i].push_back({span_of(name), Kind{kind}, {}});
        for (const auto& value : values) {
          examples[i].back().values.push_back(
              std::visit([](auto& v) { return span_of(v); }, value));
        }
      }
    }
    sizes[i] += payloads[i].size() + example_size(examples[i]);  // One of them is empty.
  }
  nb::bytes result(nullptr, std::reduce(sizes.begin(), sizes.end()));
  // Nothing else refers to the new object yet, so it may still be written.
  auto* at = const_cast<uint8_t*>(span_of(result).data());
  std::optional<Unlocked> unlocked;
  if (result.size() >= kWorthUnlocking) unlocked.emplace();
  for (size_t i = 0; i < records.size(); at += sizes[i++]) {
    std::ranges::copy(payloads[i], at + kHeaderBytes);
    write_example(examples[i], {at + kHeaderBytes, sizes[i] - kHeaderBytes - kFooterBytes});
    frame({at, sizes[i]});
  }
  unlocked.reset();
  return result;
}

nb::tuple list_tar(const tar::Read& read, int64_t start, size_t most) {
  feedline::bindings::require(start >= 0, "start is negative");
  tar::Listing found;
  {
    const Unlocked unlocked;
    found = tar::list(read, start, most);
  }
  return nb::make_tuple(nb::bytes(found.table.data(), found.table.size() * sizeof(int64_t)),
                        nb::bytes(found.names.data(), found.names.size()),
                        nb::bytes(found.targets.data(), found.targets.size()), found.next,
                        static_cast<int>(found.stop));
}

nb::tuple list_tar_data(Data data, size_t most) {
  const auto read = [all = span_of(data)](int64_t offset, size_t size) {
    const Bytes rest = all.subspan(std::min<size_t>(offset, all.size()));
    return rest.first(std::min(size, rest.size()));
  };
  return list_tar(read, 0, most);
}

nb::tuple list_tar_file(int descriptor, int64_t start, size_t most) {
  std::vector<uint8_t> held;
  int64_t first = 0;
  int error = 0;
  const auto read = [&](int64_t offset, size_t size) {
    if (offset < first || offset - first + size > held.size()) {
      held.resize(std::max(size, kTarReadBytes));
      ssize_t count;
      do {
        count = ::pread(descriptor, held.data(), held.size(), first = offset);
      } while (count < 0 && errno == EINTR);
      if (count < 0) error = errno;
      held.resize(std::max<ssize_t>(count, 0));
    }
    return Bytes(held).subspan(offset - first, std::min(size, held.size()));
  };
  nb::tuple found = list_tar(read, start, most);
  if (!error) return found;
  errno = error;
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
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
  m.def("list_tar_data", &list_tar_data);
  m.def("list_tar_file", &list_tar_file);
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
