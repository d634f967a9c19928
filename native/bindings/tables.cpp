#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "files/lines.h"
#include "files/numbers.h"

namespace nb = nanobind;
namespace io = feedline::files;

namespace {

using feedline::bindings::require;
using feedline::bindings::Unlocked;
using feedline::bindings::Vector;

nb::tuple scan_lines(nb::bytes text, bool last, int64_t line, int64_t skip, int delimiter,
                     bool quoting, bool strict) {
  io::Scan scan;
  const std::string_view view(text.c_str(), text.size());
  {
    const Unlocked unlocked;
    scan = io::scan_lines(view, last, line, {skip, delimiter, quoting, strict});
  }
  const nb::bytes rows(scan.rows.data(), scan.rows.size() * sizeof(io::Row));
  return nb::make_tuple(rows, scan.used, scan.line, scan.stray_quote);
}

// An array with a row for each row of the table, and the table's column for each of its columns.
using Field = std::pair<nb::ndarray<nb::ndim<2>, nb::c_contig>, std::vector<size_t>>;

template <typename T>
void aim(const Field& field, std::span<io::Target> targets) {
  const auto& [array, columns] = field;
  if (array.dtype() != nb::dtype<T>()) return;
  for (size_t i = 0; i < columns.size(); ++i) {
    require(columns[i] < targets.size(), "a column lies outside the table");
    targets[columns[i]] = {static_cast<T*>(array.data()) + i, columns.size()};
  }
}

bool read_numbers(Vector<const uint8_t> data, Vector<const int64_t> starts,
                  Vector<const int64_t> sizes, uint8_t delimiter, size_t width,
                  const std::vector<Field>& fields) {
  require(sizes.size() == starts.size(), "lengths differ");
  std::vector<io::Target> targets(width);
  for (const Field& field : fields) {
    require(field.first.shape(0) == starts.size() && field.first.shape(1) == field.second.size(),
            "a field's array has the wrong shape");
    aim<float>(field, targets);
    aim<double>(field, targets);
    aim<int64_t>(field, targets);
  }
  const std::string_view text(reinterpret_cast<const char*>(data.data()), data.size());
  const Unlocked unlocked;
  for (size_t row = 0; row < starts.size(); ++row) {
    // `substr` checks the start and clamps the size.
    const auto cells =
        text.substr(static_cast<size_t>(starts(row)), static_cast<size_t>(sizes(row)));
    if (!io::read_numbers(cells, static_cast<char>(delimiter), targets, row)) return false;
  }
  return true;
}

}  // namespace

void feedline::bindings::tables(nb::module_ m) {
  m.attr("NO_DELIMITER") = io::kNoDelimiter;
  m.def("scan_lines", &scan_lines);
  m.def("read_numbers", &read_numbers);
}
