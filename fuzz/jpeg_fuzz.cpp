#include <thread>

#include "jpeg_check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto check = [&] {
    feedline::jpeg::SeekCache cache(1 << 20);
    feedline::fuzz::check_jpeg({data, size}, cache, 0);
  };
  // A thread keeps its scratch memory, and once that has grown it would hide an overrun.
  if (size % 4) {
    check();
  } else {
    std::thread(check).join();
  }
  return 0;
}
