#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include <stdexcept>

#include "bindings/bindings.h"
#include "tf1/bilinear.h"
#include "tf1/csv.h"

namespace nb = nanobind;

namespace {

using feedline::bindings::Unlocked;

template <typename T>
using Pixels = nb::ndarray<T, nb::ndim<3>, nb::c_contig>;

template <typename T>
void resize_bilinear(Pixels<const T> source, Pixels<float> target, bool align_corners) {
  if (source.size() == 0 || target.size() == 0 || source.shape(2) != target.shape(2)) {
    throw std::invalid_argument("the images are empty, or differ in their channels");
  }
  const Unlocked unlocked;
  feedline::tf1::resize_bilinear<T>(
      {source.data(), source.shape(0), source.shape(1), source.shape(2)},
      {target.data(), target.shape(0), target.shape(1), target.shape(2)}, align_corners);
}

template <typename T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig>;

// `out` holds a `Field` for each record and column.
bool parse_plain_csv(Vector<uint8_t> data, Vector<int64_t> starts, Vector<int64_t> sizes,
                     uint8_t delimiter, std::string_view kinds,
                     nb::ndarray<int64_t, nb::shape<-1, -1, 3>, nb::c_contig> out) {
  if (sizes.size() != starts.size() || out.shape(0) != starts.size() ||
      out.shape(1) != kinds.size()) {
    throw std::invalid_argument("the arrays differ in length");
  }
  auto* fields = reinterpret_cast<feedline::tf1::Field*>(out.data());
  const Unlocked unlocked;
  const std::string_view text(reinterpret_cast<const char*>(data.data()), data.size());
  for (size_t i = 0; i < starts.size(); ++i, fields += kinds.size()) {
    const auto record = text.substr(starts(i), sizes(i));
    if (!feedline::tf1::parse_plain_record(record, delimiter, kinds, {fields, kinds.size()}))
      return false;
  }
  return true;
}

}  // namespace

void feedline::bindings::tf1(nb::module_ m) {
  m.def("parse_plain_csv", &parse_plain_csv);
  m.def("resize_bilinear", &resize_bilinear<uint8_t>, nb::arg().noconvert(), nb::arg().noconvert(),
        nb::arg());
  m.def("resize_bilinear", &resize_bilinear<float>, nb::arg().noconvert(), nb::arg().noconvert(),
        nb::arg());
}
