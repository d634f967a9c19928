// Each file in this folder fills one submodule of `feedline._native`. Its stub is the file of the
// same name in src/feedline/_native/.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <unistd.h>

#include <stdexcept>

namespace feedline::bindings {

template <typename T>
using Vector = nanobind::ndarray<T, nanobind::ndim<1>, nanobind::c_contig>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Checks the arrays of a `columns.Blobs`, whose data has `length` bytes.
inline void require_inside(size_t length, const Vector<const int64_t>& starts,
                           const Vector<const int64_t>& sizes) {
  require(starts.size() == sizes.size(), "starts and sizes differ");
  for (size_t i = 0; i < starts.size(); ++i) {
    const uint64_t start = starts(i), size = sizes(i);
    require(start <= length && size <= length - start, "a range lies outside the data");
  }
}

// Lets go of the GIL while it lives.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;

  // At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding it, which
  // aborts the process at the first `noexcept`. Such a thread sleeps instead, as it does from 3.14.
  ~Unlocked() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      while (true) ::pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

void order(nanobind::module_ m);
void images(nanobind::module_ m);
void png(nanobind::module_ m);
void files(nanobind::module_ m);
void records(nanobind::module_ m);
void tables(nanobind::module_ m);
void tf1(nanobind::module_ m);

}  // namespace feedline::bindings
