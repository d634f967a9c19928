#include <nanobind/ndarray.h>

#include "bindings/bindings.h"
#include "order/order.h"

namespace nb = nanobind;

namespace {

using feedline::bindings::require;
using feedline::bindings::Vector;

// These loops are too short to be worth handing the GIL over.

void combine_each(Vector<const uint64_t> keys, Vector<const int64_t> counters,
                  Vector<uint64_t> out) {
  require(counters.size() == out.size(), "counters and out differ in length");
  require(keys.size() == 1 || keys.size() == out.size(), "give one key, or one per counter");
  const size_t step = keys.size() == 1 ? 0 : 1;
  for (size_t i = 0; i < out.size(); ++i) {
    out(i) = feedline::order::combine(keys(i * step), static_cast<uint64_t>(counters(i)));
  }
}

void uniform(Vector<const uint64_t> keys, uint64_t first,
             nb::ndarray<double, nb::ndim<2>, nb::c_contig> out) {
  require(keys.size() == out.shape(1), "out needs a column per key");
  for (size_t draw = 0; draw < out.shape(0); ++draw) {
    for (size_t i = 0; i < keys.size(); ++i) {
      out(draw, i) = feedline::order::to_unit(feedline::order::combine(keys(i), first + draw));
    }
  }
}

void permute(Vector<const uint64_t> keys, Vector<const int64_t> positions, uint64_t length,
             Vector<int64_t> out) {
  require(positions.size() == out.size(), "positions and out differ in length");
  require(keys.size() == 1 || keys.size() == out.size(), "give one key, or one per position");
  const std::span places(reinterpret_cast<uint64_t*>(out.data()), out.size());
  for (size_t i = 0; i < out.size(); ++i) {
    places[i] = static_cast<uint64_t>(positions(i));
    require(places[i] < length, "a position lies outside the permutation");
  }
  feedline::order::permute({keys.data(), keys.size()}, places, length);
}

void hash_each(Vector<const uint8_t> data, Vector<const int64_t> starts,
               Vector<const int64_t> sizes, Vector<uint64_t> out) {
  feedline::bindings::require_inside(data.size(), starts, sizes);
  require(starts.size() == out.size(), "starts and out differ in length");
  for (size_t i = 0; i < out.size(); ++i) {
    out(i) = feedline::order::hash({data.data() + starts(i), static_cast<size_t>(sizes(i))});
  }
}

}  // namespace

void feedline::bindings::order(nb::module_ m) {
  m.def("combine", &feedline::order::combine);
  m.def("combine_each", &combine_each);
  m.def("uniform", &uniform);
  m.def("hash_each", &hash_each);
  m.def("permute", &permute);
}
