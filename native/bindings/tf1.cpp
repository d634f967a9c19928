#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <stdexcept>

#include "bindings/bindings.h"
#include "tf1/bilinear.h"
#include "tf1/colour.h"
#include "tf1/csv.h"
#include "tf1/weighted.h"

namespace nb = nanobind;

namespace {

using feedline::bindings::Unlocked;
using feedline::tf1::Alignment;

template <typename T>
using Pixels = nb::ndarray<T, nb::ndim<3>, nb::c_contig>;

template <typename T>
void resize_bilinear(Pixels<const T> source, Pixels<float> target, bool align_corners,
                     bool half_pixel_centers) {
  if (source.size() == 0 || target.size() == 0 || source.shape(2) != target.shape(2)) {
    throw std::invalid_argument("the images are empty, or differ in their channels");
  }
  if (std::max(source.shape(1), target.shape(1)) * source.shape(2) > feedline::tf1::kLongestRow) {
    throw std::invalid_argument("an image is too wide to resize");
  }
  const auto alignment = half_pixel_centers ? Alignment::kCentres
                         : align_corners    ? Alignment::kCorners
                                            : Alignment::kTopLeft;
  const Unlocked unlocked;
  feedline::tf1::resize_bilinear<T>(
      {source.data(), source.shape(0), source.shape(1), source.shape(2)},
      {target.data(), target.shape(0), target.shape(1), target.shape(2)}, alignment);
}

template <typename T>
using Matrix = nb::ndarray<T, nb::ndim<2>, nb::c_contig>;

// Along the middle axis. `indices` and `weights` have a row for each output.
void weighted_sums(Pixels<const float> source, Matrix<const int64_t> indices,
                   Matrix<const float> weights, Pixels<float> target) {
  const feedline::tf1::Taps taps{
      {indices.data(), indices.size()}, {weights.data(), weights.size()}, indices.shape(1)};
  const auto length = static_cast<int64_t>(source.shape(1));
  if (indices.size() == 0 || weights.size() != indices.size() ||
      target.shape(0) != source.shape(0) || target.shape(1) != indices.shape(0) ||
      target.shape(2) != source.shape(2) || std::ranges::max(taps.indices) >= length) {
    throw std::invalid_argument("the taps do not fit the arrays");
  }
  const Unlocked unlocked;
  feedline::tf1::weighted_sums(source.data(), source.shape(0), source.shape(1), source.shape(2),
                               taps, target.data());
}

template <typename T>
using Colours = nb::ndarray<T, nb::shape<-1, 3>, nb::c_contig>;

template <auto kAdjust>
void adjust(Colours<const float> source, float amount, Colours<float> target) {
  if (source.size() != target.size()) throw std::invalid_argument("the arrays differ in length");
  const Unlocked unlocked;
  kAdjust({source.data(), source.size()}, amount, {target.data(), target.size()});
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
  const auto exact = nb::arg().noconvert();
  m.def("parse_plain_csv", &parse_plain_csv);
  m.def("resize_bilinear", &resize_bilinear<uint8_t>, exact, exact, nb::arg(), nb::arg());
  m.def("resize_bilinear", &resize_bilinear<float>, exact, exact, nb::arg(), nb::arg());
  m.def("weighted_sums", &weighted_sums, exact, exact, exact, exact);
  m.def("adjust_hue", &adjust<feedline::tf1::adjust_hue>, exact, nb::arg(), exact);
  m.def("adjust_saturation", &adjust<feedline::tf1::adjust_saturation>, exact, nb::arg(), exact);
}
