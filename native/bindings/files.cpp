#include "files/files.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <unordered_map>

#include "bindings/bindings.h"
#include "codecs/jpeg/header.h"
#include "files/heads.h"

namespace nb = nanobind;
namespace io = feedline::files;

namespace {

using feedline::bindings::require;
using feedline::bindings::Unlocked;
using feedline::bindings::Vector;

// Encodes as `os.fsencode` does. A name that it refuses names no file, and neither does "".
std::string encode(nb::handle path) {
  require(nb::isinstance<nb::str>(path), "a path must be a str");
  const auto encoded = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(path.ptr()));
  if (encoded.is_valid()) return {encoded.c_str(), encoded.size()};
  PyErr_Clear();
  return {};
}

nb::dict failures(std::span<const int> statuses) {
  nb::dict result;
  for (size_t row = 0; row < statuses.size(); ++row) {
    if (statuses[row] != 0) result[nb::int_(row)] = statuses[row];
  }
  return result;
}

nb::tuple describe(nb::handle path) {
  const std::string name = encode(path);
  io::Info info;
  int status;
  {
    const Unlocked unlocked;
    status = io::describe(name, info);
  }
  return nb::make_tuple(status, info.size, info.stamp);
}

// A list of paths, or the parts of a `columns.Paths`, whose strings are then made without the GIL.
class Names {
 public:
  explicit Names(nb::handle paths) {
    if (nb::isinstance<nb::list>(paths)) {
      for (nb::handle path : paths) listed_.push_back(encode(path));
      return;
    }
    const auto table = nb::cast<nb::bytes>(paths[1]);
    prefix_ = encode(paths[0]);
    table_ = {table.c_str(), table.size()};
    bounds_ = nb::cast<Vector<const int64_t>>(paths[2]);
    rows_ = nb::cast<Vector<const int64_t>>(paths[3]);
  }

  size_t size() const { return rows_.is_valid() ? rows_.size() : listed_.size(); }

  std::string operator[](size_t i) const {
    if (!rows_.is_valid()) return listed_[i];
    require(rows_(i) >= 0 && static_cast<size_t>(rows_(i)) + 1 < bounds_.size(), "no such name");
    const int64_t start = bounds_(rows_(i)) + 1;
    return std::string(prefix_).append(table_.substr(start, bounds_(rows_(i) + 1) - start));
  }

 private:
  std::vector<std::string> listed_;
  std::string prefix_;
  std::string_view table_;
  Vector<const int64_t> bounds_, rows_;
};

int64_t hash_of(const std::string& name) {
  return static_cast<int64_t>(std::hash<std::string>{}(name));
}

// Fills the rows of `table` with each file's start in the buffer, its size, and its path's hash.
nb::tuple read_files(nb::handle paths, nb::callable allocate,
                     nb::ndarray<int64_t, nb::shape<3, -1>, nb::c_contig> table) {
  const Names names(paths);
  const size_t count = names.size();
  require(table.shape(1) == count, "lengths differ");
  const std::span starts(table.data(), count), sizes(table.data() + count, count);
  std::vector<int> statuses(count);
  int64_t total = 0;
  {
    const Unlocked unlocked;
    for (size_t i = 0; i < count; ++i) {
      const std::string name = names[i];
      io::Info info;
      statuses[i] = io::describe(name, info);
      sizes[i] = info.size;
      starts[i] = total;
      table(2, i) = hash_of(name);
      require(!__builtin_add_overflow(total + 1, sizes[i], &total), "the files are too large");
    }
  }
  const nb::object buffer = allocate(total);
  const auto data = nb::cast<Vector<uint8_t>>(buffer, false);
  require(data.size() >= static_cast<size_t>(total), "the buffer is too small");
  {
    const Unlocked unlocked;
    for (size_t i = 0; i < count; ++i) {
      if (statuses[i] != 0) continue;
      const std::span out(data.data() + starts[i], static_cast<size_t>(sizes[i]) + 1);
      statuses[i] = io::read_file(names[i], out);
      if (statuses[i] != 0) sizes[i] = 0;
    }
  }
  return nb::make_tuple(buffer, failures(statuses));
}

// A JPEG's head is its header. That of any other file is whatever was read first.
size_t jpeg_head(io::Heads::Bytes start) {
  if (start.size() < 2 || start[0] != 0xFF || start[1] != 0xD8) return start.size();
  const auto header = feedline::jpeg::read_header(start);
  return header ? header->length : 0;
}

nb::tuple read_heads(nb::handle paths, double patience, size_t most, Vector<int64_t> hashes) {
  const Names names(paths);
  require(hashes.size() == names.size(), "lengths differ");
  io::Heads heads(jpeg_head, patience, most);
  std::vector<int> statuses(names.size());
  {
    const Unlocked unlocked;
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string name = names[i];
      hashes(i) = hash_of(name);
      statuses[i] = heads.add(name);
    }
  }
  return nb::make_tuple(std::move(heads), failures(statuses));
}

nb::object whole_file(const io::Heads& heads, size_t file) {
  const size_t size = heads.size(file);
  if (heads.held(file).size() == size) return nb::bytes(heads.held(file).data(), size);
  std::vector<uint8_t> content(size + 1);
  bool same;
  {
    const Unlocked unlocked;
    same = heads.read(file, content);
  }
  return same ? nb::object(nb::bytes(content.data(), size)) : nb::none();
}

nb::dict read_ranges(nb::sequence paths, Vector<const int64_t> files, Vector<const int64_t> offsets,
                     Vector<const int64_t> sizes, Vector<const int64_t> stamps,
                     Vector<uint8_t> data) {
  require(offsets.size() == files.size() && sizes.size() == files.size(), "lengths differ");
  // Only the files in use are encoded, since `paths` can be far longer than `files`.
  std::vector<std::string> names;
  std::vector<int64_t> expected;
  std::unordered_map<int64_t, size_t> numbers;
  std::vector<io::Range> ranges(files.size());
  std::span rest(data.data(), data.size());
  for (size_t i = 0, number = 0; i < files.size(); ++i) {
    if (i == 0 || files(i) != files(i - 1)) {
      const auto [entry, added] = numbers.try_emplace(files(i), names.size());
      if (added) names.push_back(encode(paths[nb::int_(files(i))]));
      if (added && stamps.size() != 0) {
        require(static_cast<size_t>(files(i)) < stamps.size(), "a file has no stamp");
        expected.push_back(stamps(files(i)));
      }
      number = entry->second;
    }
    const auto size = static_cast<size_t>(sizes(i));
    require(offsets(i) >= 0 && size <= rest.size(), "a range is negative or does not fit");
    ranges[i] = {number, offsets(i), rest.first(size)};
    rest = rest.subspan(size);
  }
  std::vector<int> statuses;
  {
    const Unlocked unlocked;
    statuses = io::read_ranges(names, expected, ranges);
  }
  return failures(statuses);
}

}  // namespace

void feedline::bindings::files(nb::module_ m) {
  m.attr("NOT_REGULAR") = io::kNotRegular;
  m.attr("CHANGED") = io::kChanged;
  m.attr("TOO_SHORT") = io::kTooShort;
  m.def("describe", &describe);
  m.def("read_files", &read_files);
  m.def("read_heads", &read_heads);
  nb::class_<io::Heads>(m, "Heads")
      .def("__len__", &io::Heads::count)
      .def_prop_ro("nbytes", &io::Heads::held_bytes)
      .def("size", [](const io::Heads& heads, size_t file) { return heads.size(file); })
      .def("head",
           [](const io::Heads& heads, size_t file) {
             return nb::bytes(heads.held(file).data(), heads.held(file).size());
           })
      .def("whole", &whole_file);
  m.def("read_ranges", &read_ranges);
}
