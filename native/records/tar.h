// The members of a tar file: V7, ustar, GNU and pax. Nothing but headers is read.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace feedline::tar {

using Bytes = std::span<const uint8_t>;

constexpr int64_t kBlock = 512;
// Of all the headers of one member, with its long names and attributes.
constexpr int64_t kMostHeaderBytes = 1 << 20;

enum Kind { kFile, kFolder, kHardLink, kSymbolicLink, kSparse };

enum Stop {
  kPaused,   // There may be more at `next`.
  kStarved,  // The data ends before the headers at `next` do.
  kEnded,    // From `next` to the data's end there are only zeros, at least a block of them.
  kDamaged,  // What lies at `next` is no header.
};

struct Listing {
  std::vector<int64_t> table;  // For each member, its content's offset and size, and its kind.
  std::string names;           // Each member's name, followed by a NUL.
  std::string targets;         // Likewise, what each link points to.
  int64_t next = 0;            // This, and the last member's content, may lie beyond the data.
  Stop stop = kPaused;
};

// Gives `size` bytes from `offset`, or fewer at the end. They stay valid until the next call.
using Read = std::function<Bytes(int64_t offset, size_t size)>;

// Follows up to `most` entries from `start`. It goes on past zeros, since files may be joined.
Listing list(const Read& read, int64_t start, size_t most);

}  // namespace feedline::tar
