#include "bindings/work.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "bindings/bindings.h"

namespace nb = nanobind;
using namespace feedline::bindings;

namespace {

// Where a thread without the GIL leaves work that it was the last to own, to free it with the GIL.
thread_local std::unique_ptr<Call::Work>* orphanage = nullptr;

}  // namespace

Call::Call(size_t parts, Part part) : progress(new Progress{parts}) {
  require(parts > 0, "a call needs a part");
  work.reset(new Work{std::move(part)},
             [](Work* last) { orphanage ? orphanage->reset(last) : delete last; });
}

namespace {

// Wakes one thread. Python's own lock is used since a signal, such as Ctrl-C, ends its wait.
class Bell {
 public:
  void ring() const {
    if (!state_->rung.exchange(true)) PyThread_release_lock(state_->lock);
  }

  void wait() const {
    const Unlocked unlocked;
    if (PyThread_acquire_lock_timed(state_->lock, -1, 1) == PY_LOCK_ACQUIRED) {
      state_->rung.exchange(false);
    }
  }

 private:
  struct State {
    State() {
      if (!lock) throw std::bad_alloc();
      PyThread_acquire_lock(lock, WAIT_LOCK);
    }
    ~State() { PyThread_free_lock(lock); }

    PyThread_type_lock lock = PyThread_allocate_lock();
    std::atomic<bool> rung = false;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Python tasks and parts of calls, in one order. Nobody asks for the GIL while holding the mutex.
class Queue {
 public:
  void put(nb::object task) {
    if (closed_) return;
    {
      const std::lock_guard lock(mutex_);
      entries_.push_back({std::move(task), {}});
    }
    filled_.notify_one();
  }

  void start(const Call& call, const Bell* bell, nb::object then) {
    if (closed_) return;
    call.work->then = std::move(then);
    const size_t parts = call.progress->left;
    {
      const std::lock_guard lock(mutex_);
      for (size_t i = 0; i < parts; ++i) {
        entries_.push_back({{}, Part{call.work, call.progress, i, {}}});
        if (bell) entries_.back().part->bell = *bell;
      }
    }
    for (size_t i = 0; i < parts; ++i) filled_.notify_one();
  }

  void close() {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    filled_.notify_all();
  }

  nb::object get() {
    if (const std::lock_guard lock(mutex_); !entries_.empty() && !entries_.front().part) {
      return pop().task;
    }
    while (true) {
      nb::object task;
      std::shared_ptr<Call::Work> unsettled;
      std::unique_ptr<Call::Work> orphan;
      {
        const Unlocked unlocked;
        orphanage = &orphan;
        while (!task.is_valid() && !unsettled && !orphan) {
          std::unique_lock lock(mutex_);
          filled_.wait(lock, [&] { return closed_ || !entries_.empty(); });
          if (entries_.empty()) break;
          Entry next = pop();
          lock.unlock();
          if (next.part) unsettled = next.part->run();
          task = std::move(next.task);
        }
        orphanage = nullptr;
      }
      if (!orphan) return unsettled ? unsettled->then : task.is_valid() ? task : nb::none();
    }
  }

 private:
  struct Part {
    std::weak_ptr<Call::Work> work;
    std::shared_ptr<Call::Progress> progress;
    size_t number;
    std::optional<Bell> bell;

    // Returns the work if this was its last part, and Python has to follow it.
    std::shared_ptr<Call::Work> run() const {
      auto held = work.lock();
      if (!held) return {};
      const auto start = std::chrono::steady_clock::now();
      try {
        if (!held->part(number)) progress->failed = true;
      } catch (const std::exception&) {
        progress->failed = true;
      }
      progress->nanoseconds +=
          std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
      if (--progress->left) return {};
      if (progress->failed || !bell) return held;
      held.reset();  // First, or this thread might be the last owner, and need the GIL.
      progress->done = true;
      bell->ring();
      return {};
    }
  };

  struct Entry {
    nb::object task;
    std::optional<Part> part;
  };

  Entry pop() {
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    return entry;
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Entry> entries_;
  std::atomic<bool> closed_ = false;
};

}  // namespace

void feedline::bindings::work(nb::module_ m) {
  nb::class_<Bell>(m, "Bell").def(nb::init()).def("ring", &Bell::ring).def("wait", &Bell::wait);
  nb::class_<Call>(m, "Call")
      .def_prop_ro("done", [](const Call& call) { return call.progress->done.load(); })
      .def_prop_ro("failed", [](const Call& call) { return call.progress->failed.load(); })
      .def_prop_ro("seconds", [](const Call& call) { return call.progress->nanoseconds * 1e-9; });
  nb::class_<Queue>(m, "Queue")
      .def(nb::init())
      .def("put", &Queue::put)
      .def("start", &Queue::start, nb::arg(), nb::arg().none(), nb::arg())
      .def("close", &Queue::close)
      .def("get", &Queue::get);
}
