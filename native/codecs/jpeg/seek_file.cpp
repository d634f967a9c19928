#include "codecs/jpeg/seek_file.h"

#include <bit>
#include <cstring>

#include "codecs/jpeg/huffman.h"
#include "records/crc32c.h"

namespace feedline::jpeg::seek_file {
namespace {

// Raise this whenever a checkpoint comes to mean something else in a way that `Layout` misses.
constexpr uint16_t kVersion = 1;
constexpr size_t kMostRows = 1 << 20;  // So that a damaged count cannot claim much memory.

struct Layout {
  uint16_t version = kVersion, segment_width = kSegmentWidth;
  uint16_t checkpoint_bytes = sizeof(Checkpoint), predictors = kMaxComponents;

  bool operator==(const Layout&) const = default;
};

struct FileHead {
  std::array<char, 8> magic{'F', 'L', 'S', 'E', 'E', 'K', '\r', '\n'};
  Layout layout{};
  uint32_t rows = 0;
};

struct EntryHead {
  Layout layout;
  Fingerprint photo;
  uint32_t checkpoints;
};

using Checksum = uint32_t;

// The structures are stored as they lie in memory.
static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(FileHead) == 20 && sizeof(Row) == 8 && sizeof(EntryHead) == 32);

size_t entry_bytes(size_t checkpoints) {
  return sizeof(EntryHead) + checkpoints * sizeof(Checkpoint) + sizeof(Checksum);
}

template <typename T>
void append(std::vector<uint8_t>& file, const T* values, size_t count = 1) {
  const size_t end = file.size();
  file.resize(end + count * sizeof(T));
  std::memcpy(&file[end], values, count * sizeof(T));
}

template <typename T>
bool read(const files::File& file, size_t offset, T* values, size_t count = 1) {
  const size_t size = count * sizeof(T);
  return file.read(offset, size, {reinterpret_cast<uint8_t*>(values), size}) == 0;
}

}  // namespace

std::vector<uint8_t> write(std::span<const Entry> entries, size_t room) {
  room = std::min<size_t>(room, UINT32_MAX);
  std::vector<Entry> chosen;
  size_t size = sizeof(FileHead);
  for (const Entry& entry : entries) {
    const size_t grown = size + sizeof(Row) + entry_bytes(entry.checkpoints.size());
    if (grown <= room && chosen.size() < kMostRows) chosen.push_back(entry), size = grown;
  }
  std::vector<uint8_t> file;
  if (chosen.empty()) return file;
  file.reserve(size);
  const FileHead head{.rows = uint32_t(chosen.size())};
  append(file, &head);
  uint32_t offset = sizeof head + chosen.size() * sizeof(Row);
  for (const auto& [photo, checkpoints] : chosen) {
    const Row row{photo.tag(), offset};
    append(file, &row);
    offset += entry_bytes(checkpoints.size());
  }
  for (const auto& [photo, checkpoints] : chosen) {
    const size_t start = file.size();
    const EntryHead own{{}, photo, uint32_t(checkpoints.size())};
    append(file, &own);
    append(file, checkpoints.data(), checkpoints.size());
    const Checksum sum = crc32c(Bytes(file).subspan(start));
    append(file, &sum);
  }
  return file;
}

std::optional<std::vector<Row>> read_table(const files::File& file) {
  const FileHead ours;
  FileHead head;
  if (!read(file, 0, &head) || head.magic != ours.magic || head.layout != ours.layout ||
      head.rows > kMostRows) {
    return {};
  }
  std::vector<Row> rows(head.rows);
  if (!read(file, sizeof head, rows.data(), rows.size())) return {};
  return rows;
}

bool read_entry(const files::File& file, uint32_t offset, Fingerprint photo,
                std::span<Checkpoint> checkpoints) {
  // The photo decides how much is read. No length is taken from the file.
  const EntryHead wanted{{}, photo, uint32_t(checkpoints.size())};
  std::vector<uint8_t> entry(entry_bytes(checkpoints.size()));
  if (!read(file, offset, entry.data(), entry.size())) return false;
  const Bytes covered = Bytes(entry).first(entry.size() - sizeof(Checksum));
  Checksum sum;
  std::memcpy(&sum, &entry[covered.size()], sizeof sum);
  if (std::memcmp(entry.data(), &wanted, sizeof wanted) || sum != crc32c(covered)) return false;
  std::memcpy(checkpoints.data(), &entry[sizeof wanted], checkpoints.size_bytes());
  return true;
}

}  // namespace feedline::jpeg::seek_file
