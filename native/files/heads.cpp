#include "files/heads.h"

#include <algorithm>
#include <chrono>
#include <new>

#include "files/file.h"

namespace feedline::files {
namespace {

// Most heads fit the first. Those with a thumbnail or a colour profile mostly fit the second.
constexpr size_t kFirstPiece = 2 << 10, kSecondPiece = 32 << 10;
constexpr size_t kPage = 96 << 10;  // Small enough that malloc reuses it.
// Beside reading more than this, a second visit costs nothing. It may also be no image at all.
constexpr size_t kLargeFile = 16 << 20;

}  // namespace

int Heads::add(const std::string& path) {
  Entry& entry = files_.emplace_back();
  const auto start = std::chrono::steady_clock::now();
  Info info;
  if (const int status = describe(path, info)) return status;
  const auto size = static_cast<size_t>(info.size);
  const File file(path);
  bool slow = false;
  size_t length = 0;
  for (const size_t piece : {kFirstPiece, kSecondPiece}) {
    if (length || slow || piece >= size) break;
    piece_.resize(std::max(piece_.size(), piece));
    if (file.read(0, piece, {piece_.data(), piece}) != 0) break;
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    slow = piece == kFirstPiece && waited.count() > patience_ && size <= kLargeFile &&
           held_bytes_ + size < most_ / 2;
    if (!slow) length = measure_({piece_.data(), piece});
  }
  if (!length) {
    if (held_bytes_ + size > most_) throw std::bad_alloc();
    piece_.resize(std::max(piece_.size(), size + 1));
    if (const int status = file.read_whole({piece_.data(), size + 1})) return status;
    if (!slow && size > kFirstPiece) length = measure_({piece_.data(), size});
    if (!length) length = size;
  }
  held_bytes_ += length;
  if (held_bytes_ > most_) throw std::bad_alloc();
  entry.path = keep({reinterpret_cast<const uint8_t*>(path.data()), path.size()});
  entry.held = keep({piece_.data(), length});
  entry.size = size;
  return 0;
}

bool Heads::read(size_t file, std::span<uint8_t> out) const {
  const Entry& entry = files_[file];
  return out.size() == entry.size + 1 &&
         read_file({entry.path.begin(), entry.path.end()}, out) == 0 &&
         std::ranges::equal(out.first(entry.held.size()), entry.held);
}

Heads::Bytes Heads::keep(Bytes bytes) {
  if (bytes.size() > kPage / 8) return pages_.emplace_front(bytes.begin(), bytes.end());
  if (pages_.empty() || pages_.back().capacity() - pages_.back().size() < bytes.size()) {
    pages_.emplace_back().reserve(kPage);
  }
  std::vector<uint8_t>& page = pages_.back();
  page.insert(page.end(), bytes.begin(), bytes.end());
  return Bytes(page).last(bytes.size());
}

}  // namespace feedline::files
