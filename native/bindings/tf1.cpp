#include <nanobind/ndarray.h>

#include <stdexcept>

#include "bindings/bindings.h"
#include "tf1/bilinear.h"

namespace nb = nanobind;

namespace {

template <typename T>
using Pixels = nb::ndarray<T, nb::ndim<3>, nb::c_contig>;

template <typename T>
void resize_bilinear(Pixels<const T> source, Pixels<float> target, bool align_corners) {
  if (source.size() == 0 || target.size() == 0 || source.shape(2) != target.shape(2)) {
    throw std::invalid_argument("the images are empty, or differ in their channels");
  }
  nb::gil_scoped_release released;
  feedline::tf1::resize_bilinear<T>(
      {source.data(), source.shape(0), source.shape(1), source.shape(2)},
      {target.data(), target.shape(0), target.shape(1), target.shape(2)}, align_corners);
}

}  // namespace

void feedline::bindings::tf1(nb::module_ m) {
  m.def("resize_bilinear", &resize_bilinear<uint8_t>, nb::arg().noconvert(), nb::arg().noconvert(),
        nb::arg());
  m.def("resize_bilinear", &resize_bilinear<float>, nb::arg().noconvert(), nb::arg().noconvert(),
        nb::arg());
}
