// Each file in this folder fills one submodule of `feedline._native`. Its stub is the file of the
// same name in src/feedline/_native/.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <stdexcept>

namespace feedline::bindings {

template <typename T>
using Vector = nanobind::ndarray<T, nanobind::ndim<1>, nanobind::c_contig>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

void order(nanobind::module_ m);
void images(nanobind::module_ m);
void files(nanobind::module_ m);
void records(nanobind::module_ m);
void tf1(nanobind::module_ m);

}  // namespace feedline::bindings
