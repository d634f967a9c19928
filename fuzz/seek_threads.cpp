// Threads read and fill one stored seek index, while another writes its files and drops some.
#include <filesystem>
#include <fstream>
#include <thread>

#include "codecs/jpeg/seek_store.h"
#include "jpeg_check.h"

int main(int, char** arguments) {
  using namespace feedline;
  constexpr uint32_t kThreads = 3, kPhotos = 300, kFiles = 40, kKept = 8;
  const auto folder = std::filesystem::path(arguments[0]).parent_path() / "seek-files";
  std::filesystem::create_directories(folder);
  jpeg::SeekStore store(kKept / 2);
  store.room = 1 << 13;
  std::atomic<bool> done = false;
  std::vector<std::thread> threads;
  for (uint32_t t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      for (uint32_t turn = t; !done; ++turn) {
        const uint32_t number = turn % kPhotos;
        const jpeg::Fingerprint photo{number, {number % 50}};  // So that tags clash.
        std::vector<jpeg::Checkpoint> checkpoints(1 + number % 5);
        if (store.fetch(0, photo, checkpoints)) {
          fuzz::expect(checkpoints.back().bit == number, "an entry is another photo's");
        } else {
          checkpoints.back().bit = number;
          store.keep(0, photo, checkpoints);
        }
      }
    });
  }
  std::vector<std::string> paths;
  for (uint32_t i = 0; i < kFiles; ++i) {
    while (!store.unwritten) std::this_thread::yield();
    const auto file = store.pack(1 << 10);
    std::ofstream(paths.emplace_back(folder / std::to_string(i)), std::ios::binary)
        .write(reinterpret_cast<const char*>(file.data()), file.size());
    store.use(std::span(paths).last(std::min<size_t>(paths.size(), kKept)));
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
  std::filesystem::remove_all(folder);
  std::printf("seek store: %zu hits, %zu misses, no race\n", store.hits.load(),
              store.misses.load());
}
