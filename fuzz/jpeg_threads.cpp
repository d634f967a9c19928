// Threads share one seek cache that is too small, while files take each other's places in it.
#include <fstream>
#include <iterator>
#include <thread>

#include "jpeg_check.h"

int main(int count, char** paths) {
  using namespace feedline;
  constexpr int kThreads = 4, kRounds = 2, kIds = 48;
  std::vector<std::vector<uint8_t>> files;
  for (int i = 1; i < count; ++i) {
    std::ifstream file(paths[i], std::ios::binary);
    files.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  constexpr size_t kBudget = 4000;
  jpeg::SeekCache cache(kBudget);
  std::vector<std::thread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&] {
      for (size_t i = 0; i < kRounds * files.size(); ++i) {
        const size_t file = i % files.size();
        fuzz::expect(fuzz::check_jpeg(files[file], cache, file % kIds), "a seed was declined");
        fuzz::expect(cache.bytes <= kBudget, "the cache is over its budget");
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  fuzz::expect(cache.hits && cache.misses, "the cache was not exercised");
  std::printf("seek cache: %zu hits, %zu misses, no race\n", cache.hits.load(),
              cache.misses.load());
}
