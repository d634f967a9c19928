// The markers before a JPEG's pixels. Only well-formed 8-bit baseline files are accepted, grey or
// YCbCr, with one scan: Pillow takes all others, and says what is wrong with the bad ones.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace feedline::jpeg {

using Bytes = std::span<const uint8_t>;

enum Sampling { kGrey, k444, k422, k420 };
constexpr int kSamplings = 4, kMaxComponents = 3;

// A minimum coded unit (MCU) is `across` by `down` blocks of luma, then one block of each chroma.
struct Mcu {
  int across, down, components;

  constexpr int luma_blocks() const { return across * down; }
  constexpr int blocks() const { return luma_blocks() + components - 1; }
};

constexpr Mcu kMcus[kSamplings] = {{1, 1, 1}, {1, 1, 3}, {2, 1, 3}, {2, 2, 3}};

enum TableKind { kLumaDc, kLumaAc, kChromaDc, kChromaAc };
constexpr int kTableKinds = 4, kLongestCode = 16;

// The spans point into the file.
struct Header {
  size_t length;  // Up to the first coded byte.
  int height, width;
  Sampling sampling;
  int orientation = 1;
  int restart_interval = 0;          // In MCUs, or 0 for none.
  Bytes quantizers[kMaxComponents];  // 64 values in zigzag order, of one or two bytes each.
  Bytes huffman[kTableKinds];        // The number of codes of each length, then their symbols.

  Mcu mcu() const { return kMcus[sampling]; }
  int mcu_rows() const { return (height - 1) / (8 * mcu().down) + 1; }
  int mcu_columns() const { return (width - 1) / (8 * mcu().across) + 1; }
};

// `file` need not go past the header.
std::optional<Header> read_header(Bytes file);

}  // namespace feedline::jpeg
