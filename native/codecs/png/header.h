// The chunks of a PNG. Only regular files are taken: Pillow says what the others mean.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace feedline::png {

using Bytes = std::span<const uint8_t>;

struct Header {
  int height = 0, width = 0;  // Below 2^16.
  int depth = 0;              // Bits a sample: 1, 2, 4 or 8.
  int samples = 0;            // Of a pixel: 1 to 4, and 1 below 8 bits or with a palette.
  bool indexed = false;
  bool keyed = false;  // Some colours are transparent.
  int colours = 0;     // In the palette.
  std::array<uint8_t, 3 * 256> palette{};
  size_t stream_bytes = 0;  // Of the compressed rows.

  // Of that many pixels.
  size_t bytes_of(int pixels) const { return (size_t(pixels) * samples * depth + 7) / 8; }
  // Each row starts with the number of its filter.
  size_t row_bytes() const { return 1 + bytes_of(width); }
  size_t inflated_bytes() const { return height * row_bytes(); }

  bool operator==(const Header&) const = default;
};

// The size and the kind of pixel, from the first bytes. Not for 16 bits or interlaced rows.
std::optional<Header> read_start(Bytes start);

// Reads every chunk, since one that follows the pixels can still turn them. Copies the compressed
// rows to `stream`, as far as they fit.
std::optional<Header> read_chunks(Bytes file, std::span<uint8_t> stream = {});

}  // namespace feedline::png
