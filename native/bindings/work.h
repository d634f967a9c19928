// A kernel call that a pool's threads make by themselves, with no Python before or after it.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <functional>
#include <memory>

namespace feedline::bindings {

class Call {
 public:
  // Runs without the GIL, and returns false if the part failed. It may hold Python objects.
  using Part = std::function<bool(size_t part)>;

  // Dropping the call drops the parts that have not begun.
  Call(size_t parts, Part part);

  // Freed under the GIL.
  struct Work {
    Part part;
    nanobind::object then{};
  };

  struct Progress {
    std::atomic<size_t> left;
    std::atomic<int64_t> nanoseconds = 0;
    std::atomic<bool> failed = false, done = false;
  };

  std::shared_ptr<Work> work;
  std::shared_ptr<Progress> progress;
};

}  // namespace feedline::bindings
