// One file of a stored seek index. docs/seek-index.md gives the format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codecs/jpeg/seek.h"
#include "files/file.h"

namespace feedline::jpeg::seek_file {

// A row of the table. It is only a hint: the entry itself says whose it is.
struct Row {
  uint32_t tag, offset;
};

struct Entry {
  Fingerprint photo;
  std::span<const Checkpoint> checkpoints;
};

// A file of as many of the entries as fit into `room` bytes. Empty if none does.
std::vector<uint8_t> write(std::span<const Entry>, size_t room);

// Nothing if the file cannot be read, or is not in this build's format.
std::optional<std::vector<Row>> read_table(const files::File&);

// Fills in the checkpoints, only if an intact entry of this very photo lies at `offset`.
bool read_entry(const files::File&, uint32_t offset, Fingerprint photo, std::span<Checkpoint>);

}  // namespace feedline::jpeg::seek_file
